//! Rearranges lanes among registers.

use fusile_ir::kernel::{Builder, Value};

fn width(code: &Builder, vector: Value) -> usize {
    code.type_of(vector).lanes
}

pub fn reverse(code: &Builder, vector: Value) -> Value {
    code.shuffle(vector, vector, (0..width(code, vector)).rev())
}

/// The lower and the upper half of the lanes.
pub fn halves(code: &Builder, vector: Value) -> [Value; 2] {
    let half = width(code, vector) / 2;
    [0, half].map(|start| code.shuffle(vector, vector, start..start + half))
}

/// The vector whose lane `l` is lane `source(l).1` of `vectors[source(l).0]`.
fn collect(code: &Builder, vectors: &[Value], source: impl Fn(usize) -> (usize, usize)) -> Value {
    let width = width(code, vectors[0]);
    (1..vectors.len()).fold(vectors[0], |so_far, next| {
        let pick = |lane| match source(lane) {
            (from, at) if from == next => width + at,
            (0, at) if next == 1 => at,
            _ => lane,
        };
        code.shuffle(so_far, vectors[next], (0..width).map(pick))
    })
}

/// One field of the records that fill `vectors`, which have as many fields as there are vectors.
pub fn field(code: &Builder, vectors: &[Value], number: usize) -> Value {
    let (fields, width) = (vectors.len(), width(code, vectors[0]));
    if fields % 2 == 1 {
        let source = |lane| ((lane * fields + number) / width, (lane * fields + number) % width);
        return collect(code, vectors, source);
    }
    // Halving lets the fields share most of their shuffles.
    let alternate = |pair: &[Value]| {
        code.shuffle(pair[0], pair[1], (0..width).map(|lane| 2 * lane + number % 2))
    };
    field(code, &vectors.chunks(2).map(alternate).collect::<Vec<_>>(), number / 2)
}

/// The vectors of records that have these fields.
pub fn records(code: &Builder, fields: &[Value]) -> Vec<Value> {
    let (count, width) = (fields.len(), width(code, fields[0]));
    if count % 2 == 1 {
        let source =
            |vector, lane| ((vector * width + lane) % count, (vector * width + lane) / count);
        return (0..count)
            .map(|vector| collect(code, fields, |lane| source(vector, lane)))
            .collect();
    }
    let [even, odd] = [0, 1].map(|first| {
        records(code, &fields[first..].iter().copied().step_by(2).collect::<Vec<_>>())
    });
    let zip = |(a, b), start: usize| {
        code.shuffle(a, b, (0..width).map(|lane| lane % 2 * width + start + lane / 2))
    };
    even.into_iter().zip(odd).flat_map(|pair| [zip(pair, 0), zip(pair, width / 2)]).collect()
}

/// Transposes a square of vectors, by swapping ever smaller blocks across the diagonal.
pub fn transpose(code: &Builder, rows: &mut [Value]) {
    let side = rows.len();
    for block in (0..side.ilog2()).rev().map(|power| 1 << power) {
        for upper in (0..side).filter(|row| row & block == 0) {
            let (a, b) = (rows[upper], rows[upper + block]);
            let pick = |shift| {
                (0..side).map(move |lane| {
                    shift + if lane & block == 0 { lane } else { side + lane - block }
                })
            };
            (rows[upper], rows[upper + block]) =
                (code.shuffle(a, b, pick(0)), code.shuffle(a, b, pick(block)));
        }
    }
}

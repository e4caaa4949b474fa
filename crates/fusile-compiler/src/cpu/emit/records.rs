//! Loads and stores with a small stride, such as those of complex numbers or the rows of an N×3 array.
//!
//! Such records are moved as whole vectors and sorted into fields in registers. Where a whole record
//! fits in a lane, as a pixel does, its fields are found by shifts, which cost far less than shuffles.

use super::access::Cursor;
use super::{Emitter, Lanes, Share, shuffle};
use crate::nest::{Expr, ExprId, Index, Source};
use fusile_ir::DType;
use fusile_ir::kernel::{Op, Type, Value, Values};
use fusile_ir::primitive::Binary;

/// The records that a group of loads reads: their source, the first field's address, and the
/// number of elements from there to the last field.
#[derive(Clone, PartialEq)]
pub struct Record(Source, Index, i64);

impl Emitter<'_> {
    /// The integer that holds a record of so many `fields` of `dtype`, if that is the way to move them.
    fn word(&self, dtype: DType, fields: i64, lanes: Lanes) -> Option<DType> {
        let bytes = usize::try_from(fields).ok()?.next_power_of_two() * dtype.size();
        let word = [DType::UInt16, DType::UInt32].into_iter().find(|word| word.size() == bytes)?;
        let register = self.context.cpu.vector_bytes;
        let is_sparse =
            lanes.width * dtype.size() < register && lanes.width * bytes <= 2 * register;
        (fields > 1 && dtype.is_integer() && is_sparse && !lanes.is_masked()).then_some(word)
    }

    pub(super) fn load_field(&mut self, id: ExprId, stride: i64, lanes: Lanes) -> Values {
        let (code, nest, dtype) = (self.code, self.nest, self.nest.dtype(id));
        let Expr::Load { source, address, .. } = &nest[id] else { unreachable!("it is a load") };
        // Only a neighbour with no guard is known to be in range here.
        let gap = |other: ExprId| match &nest[other] {
            Expr::Load { source: theirs, address: at, guard }
                if theirs == source && guard.is_empty() =>
            {
                nest.gap(address, at).filter(|gap| gap.abs() < stride.abs())
            }
            _ => None,
        };
        let gaps: Vec<i64> =
            nest.reachable(&nest.roots()).into_iter().filter_map(gap).chain([0]).collect();
        let first = *gaps.iter().min().expect("it has its own");
        let last =
            *gaps.iter().filter(|&&gap| gap - first < stride.abs()).max().expect("it has its own");

        let record = Record(*source, nest.shifted(address, first), last - first + 1);
        let parts = dtype.size() / dtype.real().size();
        let word = self.word(dtype, stride, lanes);
        let vectors = match self.records.iter().find(|known| known.0 == record) {
            Some(known) => known.1.clone(),
            None => {
                let cursor = self.cursor(*source, dtype, &record.1);
                let shape = [stride, record.2].map(|count| count * parts as i64);
                let vectors = match word {
                    Some(word) => Values::from_elem(
                        self.load_words(cursor, [dtype, word], shape, lanes.width),
                        1,
                    ),
                    None => self.load_records(cursor, dtype.real(), shape, lanes),
                };
                self.records.push((record, vectors.clone()));
                vectors
            }
        };
        if let Some(word) = word {
            let lowered =
                code.binary(Binary::Shr, vectors[0], self.shift(word, dtype, -first as usize));
            return Values::from_elem(code.convert(dtype, lowered), 1);
        }
        let field = |part| shuffle::field(code, &vectors, -first as usize * parts + part);
        (0..parts)
            .map(field)
            .map(|x| if stride < 0 { shuffle::reverse(code, x) } else { x })
            .collect()
    }

    /// A record for each lane, in the order of memory. Nothing is read after the last one's `used` fields.
    fn load_records(
        &mut self,
        cursor: Cursor,
        dtype: DType,
        [stride, used]: [i64; 2],
        lanes: Lanes,
    ) -> Values {
        let (code, width, fields) = (self.code, lanes.width as i64, stride.abs());
        let (ty, lowest) = (Type { dtype, lanes: lanes.width }, stride.min(0) * (width - 1));
        let vector = |number: i64| {
            let skip = number * width;
            if let Share::Only { end: count, .. } = lanes.share {
                let left =
                    code.add(code.mul(count, code.index(fields)), code.index(used - fields - skip));
                return code.load(
                    ty,
                    self.consecutive(cursor, skip, Some(self.lanes_before(left, lanes.width))),
                );
            }
            let excess = (skip + width - (width * fields + used - fields)).max(0);
            let moved_back = code.load(ty, self.consecutive(cursor, lowest + skip - excess, None));
            let picks = (0..width).map(|lane| ((lane + excess) % width) as usize);
            if excess == 0 { moved_back } else { code.shuffle(moved_back, moved_back, picks) }
        };
        (0..fields).map(vector).collect()
    }

    /// A `word` for each lane, which starts with its record. Nothing is read after the last one's
    /// `used` fields.
    fn load_words(
        &mut self,
        cursor: Cursor,
        [dtype, word]: [DType; 2],
        [stride, used]: [i64; 2],
        width: usize,
    ) -> Value {
        let (code, room) = (self.code, word.size() / dtype.size());
        let (half, len) = (room * width / 2, (width - 1) * stride as usize + used as usize);
        let starts = [0, len - half];
        let [low, high] = starts.map(|start| {
            code.load(Type { dtype, lanes: half }, self.consecutive(cursor, start as i64, None))
        });
        let pick = |at: usize| {
            let from = at / room * stride as usize + (at % room).min(used as usize - 1);
            if at < half || from < starts[1] { from } else { half + from - starts[1] }
        };
        code.bitcast(word, code.shuffle(low, high, (0..2 * half).map(pick)))
    }

    /// Writes a record for each lane, with masks where it has no field.
    pub(super) fn write_records(
        &mut self,
        cursor: Cursor,
        fields: &[Option<Value>],
        lanes: Lanes,
        streams: bool,
    ) {
        let (code, width, count) = (self.code, lanes.width, fields.len());
        let filler = fields.iter().find_map(|&field| field).expect("something is written");
        let vectors: Vec<Value> =
            fields.iter().map(|x| code.splat(x.unwrap_or(filler), width)).collect();
        let is_whole = fields.iter().all(Option::is_some);
        if let Some(word) = self.word(code.type_of(filler).dtype, count as i64, lanes)
            && is_whole
        {
            return self.write_words(cursor, &vectors, word);
        }
        let [no, yes] =
            [0, 1].map(|bit| code.constant(Type { dtype: DType::Bool, lanes: width }, bit));
        for (number, vector) in shuffle::records(code, &vectors).into_iter().enumerate() {
            let skip = number * width;
            let picks =
                (0..width).map(|lane| width * usize::from(fields[(skip + lane) % count].is_some()));
            let present = (!is_whole).then(|| code.shuffle(no, yes, picks));
            let mask = self.both(self.active_fields(lanes, count as i64, skip as i64), present);
            let access = self.consecutive(cursor, skip as i64, mask);
            let op = if streams && mask.is_none() { Op::Stream } else { Op::Store };
            code.append(op(access, vector), &[]);
        }
    }

    fn write_words(&mut self, cursor: Cursor, fields: &[Value], word: DType) {
        let (code, Type { dtype, lanes }) = (self.code, self.code.type_of(fields[0]));
        let unsigned = if dtype.size() == 1 { DType::UInt8 } else { DType::UInt16 };
        let placed = fields.iter().zip(0..).map(|(&field, number)| {
            let wide = code.convert(word, code.convert(unsigned, field));
            code.binary(Binary::Shl, wide, self.shift(word, dtype, number))
        });
        let words = placed.reduce(|a, b| code.binary(Binary::Or, a, b)).expect("it has fields");
        let (all, room) = (code.bitcast(dtype, words), word.size() / dtype.size());
        // Where the words have a spare field, the two halves overlap.
        let half = room * lanes / 2;
        for start in [0, lanes * fields.len() - half] {
            let picks =
                (start..start + half).map(|at| at / fields.len() * room + at % fields.len());
            code.store(self.consecutive(cursor, start as i64, None), code.shuffle(all, all, picks));
        }
    }

    /// How far up a `word` its field of `dtype` with this number lies.
    fn shift(&self, word: DType, dtype: DType, number: usize) -> Value {
        self.code.constant(Type::scalar(word), number as u64 * u64::from(dtype.bits()))
    }
}

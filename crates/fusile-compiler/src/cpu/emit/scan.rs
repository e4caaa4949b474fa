//! Fills the tiles of [scans](crate::cpu::scan).
//!
//! Within a register the steps are Sklansky's: the upper half of each group of lanes takes in the
//! last lane of the lower half. Every sum is then an earlier sum plus what follows it, so a scan of
//! numbers that are not negative never falls, as it could with the usual shift and add.

use super::{Emitter, Lanes};

use crate::nest::{ExprId, Index, Source, Tile};
use crate::order::{MOST_ROWS, scan_block};
use crate::schedule::{Running, fields, flatten, regroup};
use fusile_ir::kernel::{Access, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};

/// Takes in the scan's element, which has been emitted. Returns the scan there, and the next state.
/// With `is_along`, the lanes hold consecutive elements, and the state is the same in all.
fn step(emitter: &Emitter, scan: &Running, state: &[Value], is_along: bool) -> (Values, Values) {
    let (code, math, width) = (emitter.code, emitter.math, emitter.code.type_of(state[0]).lanes);
    let (identity, mask) =
        (scan.identity(math, width), emitter.lanes.and_then(|x| emitter.active(x)));
    let active = |(x, &idle): (Value, &Value)| {
        mask.map_or(code.splat(x, width), |mask| code.select(mask, x, idle))
    };
    let parts = scan.element.iter().flat_map(|&field| emitter.known.element(field).parts());
    let mut value: Values = parts.zip(&identity).map(active).collect();
    let pick = |value: &[Value], lane: &dyn Fn(usize) -> usize| -> Values {
        value
            .iter()
            .zip(&identity)
            .map(|(&x, &idle)| code.shuffle(x, idle, (0..width).map(lane)))
            .collect()
    };

    let steps = if is_along { width.ilog2() } else { 0 };
    for half in (0..steps).map(|step| 1 << step) {
        let lower = |lane| if lane & half == 0 { width + lane } else { (lane & !(half - 1)) - 1 };
        value = scan.combine(math, &pick(&value, &lower), &value);
    }
    // Taking the last lane first keeps the shuffle out of the chain from one vector to the next.
    let all = if steps > 0 { pick(&value, &|_| width - 1) } else { value.clone() };
    scan.advance(math, state, &value, &all)
}

/// The scans of one tile, whose states are laid end to end.
struct ScanGroup<'a> {
    id: ExprId,
    tile: &'a Tile,
    scans: Vec<Running>,
    start: Vec<Values>,
    /// The vector loop, and where in their arrays the states of its lanes wait for the next tile.
    lanes: Lanes,
    slot: Index,
}

impl<'a> Emitter<'a> {
    pub(super) fn scan(&mut self, id: ExprId, tile: &'a Tile) {
        let (nest, var, vector) = (self.nest, tile.vars[0], tile.vars[tile.vars.len() - 1]);
        let lanes = Lanes::all(vector, self.width(vector));
        let block = scan_block(lanes.width, self.context.tuning);
        let is_one_block = self.context.is_large
            && nest.window(var).is_none()
            && !nest.sizes.less(block.into(), nest.extent(var));
        let ids = tile.values.iter().filter(|&&id| nest.owner(id) == id);
        let scans: Vec<Running> = ids.map(|&id| Running::new(nest, id, !is_one_block)).collect();
        let roots: Vec<ExprId> = scans.iter().flat_map(|running| running.element.clone()).collect();
        let start = scans.iter().map(|running| running.start(self.math, lanes.width)).collect();
        let column = nest.add_scaled(vector.into(), &nest.window_start(vector), -1);
        let slot = if var == vector { Index::fixed(0) } else { column };
        let group = ScanGroup { id, tile, scans, start, lanes, slot };
        if var == vector { group.along(self, &roots, block) } else { group.across(self, &roots) }
    }
}

impl<'a> ScanGroup<'a> {
    fn along(&self, emitter: &mut Emitter<'a>, roots: &[ExprId], block: i64) {
        let (code, var) = (emitter.code, self.lanes.var);
        emitter.hoist(roots);
        let (range, state) = (emitter.range(var), self.resumed(emitter));
        let run = |emitter: &mut Emitter<'a>, range, state| {
            emitter.run(var, range, roots, state, &mut |emitter, state| {
                emitter.hoist(roots);
                self.step(emitter, &state)
            })
        };
        let state = if self.scans.iter().any(|running| running.is_compensated) {
            let in_block = |emitter: &mut Emitter<'a>, at, state| {
                let end = code.binary(Binary::Min, code.add(at, code.index(block)), range[1]);
                let state = run(emitter, [at, end], state);
                self.settled(emitter, &state)
            };
            emitter.stepped(range, block, state, in_block).1
        } else {
            run(emitter, range, state)
        };
        if emitter.nest.window(var).is_some() {
            self.keep(emitter, &state, &[]);
        }
    }

    fn across(&self, emitter: &mut Emitter<'a>, roots: &[ExprId]) {
        let (code, columns, top) =
            (emitter.code, emitter.range(self.lanes.var), emitter.range(self.tile.vars[0])[0]);
        let into_block = code.binary(Binary::And, top, code.index(MOST_ROWS - 1));
        let starts_block = code.compare(Comparison::Eq, into_block, code.index(0));
        emitter.stepped(columns, self.lanes.width as i64, Values::new(), |emitter, at, none| {
            emitter.bindings.push((self.lanes.var, at));
            let state = self.resumed(emitter);
            let state = code.when(starts_block, false, &state, || self.settled(emitter, &state));
            self.keep(emitter, &state, &[]);
            none
        });
        emitter.nested(&self.tile.vars, roots, Values::new(), &mut |emitter, none| {
            let old = self.fetch(emitter);
            let new = self.step(emitter, &old);
            self.keep(emitter, &new, &old);
            none
        });
    }

    /// Writes the scans of the elements that have been emitted, and returns the next state.
    fn step(&self, emitter: &mut Emitter<'a>, state: &[Value]) -> Values {
        let (mut next, mut numbers) = (Values::new(), 0..);
        for (running, state) in self.scans.iter().zip(regroup(state, &self.start)) {
            let (scan, state) = step(emitter, running, &state, self.tile.vars.len() == 1);
            next.extend(state);
            // Idle lanes land in the tile's overhang, or on elements that are written later.
            let lanes = emitter.lanes;
            emitter.lanes = lanes.map(|_| self.lanes);
            let fields = fields(&running.dtypes, &scan).into_iter().zip(&running.dtypes);
            for ((field, &dtype), number) in fields.zip(&mut numbers) {
                emitter.put(self.id, number, dtype, field);
            }
            emitter.lanes = lanes;
        }
        next
    }

    fn settled(&self, emitter: &Emitter, state: &[Value]) -> Values {
        let states = self.scans.iter().zip(regroup(state, &self.start));
        states.flat_map(|(running, state)| running.settled(emitter.math, &state)).collect()
    }

    /// The state that the tile before left, or the first if this one starts a line or a run.
    fn resumed(&self, emitter: &mut Emitter<'a>) -> Values {
        let (code, start) = (emitter.code, flatten(&self.start));
        let Some(window) = emitter.nest.window(self.tile.vars[0]) else { return start };
        let first = emitter.range(window.block)[0];
        let continues = code.compare(Comparison::Lt, first, emitter.binding(window.block));
        code.when(continues, false, &start, || self.fetch(emitter))
    }

    /// Where the state waits: in arrays of the tile, numbered after its values.
    fn places(&self, emitter: &mut Emitter<'a>) -> Vec<Access> {
        let place = |(number, part): (usize, Value)| {
            let array = Source::Tile(self.id, self.tile.values.len() + number);
            let cursor = emitter.cursor(array, emitter.code.type_of(part).dtype, &self.slot);
            emitter.consecutive(cursor, 0, None)
        };
        flatten(&self.start).into_iter().enumerate().map(place).collect()
    }

    fn fetch(&self, emitter: &mut Emitter<'a>) -> Values {
        let (code, places) = (emitter.code, self.places(emitter));
        places
            .into_iter()
            .zip(flatten(&self.start))
            .map(|(place, like)| code.load(code.type_of(like), place))
            .collect()
    }

    /// Stores the parts of `state` that are not among those `fetched`.
    fn keep(&self, emitter: &mut Emitter<'a>, state: &[Value], fetched: &[Value]) {
        for (place, &part) in self.places(emitter).into_iter().zip(state) {
            if !fetched.contains(&part) {
                emitter.code.store(place, part);
            }
        }
    }
}

//! Tiles: one row for each team, kept in the workgroup's memory.

use super::Emitter;
use super::access::Shared;
use super::rows::Sweep;
use crate::nest::{Expr, ExprId, Method};
use fusile_ir::DType;
use fusile_ir::kernel::{Value, Values};
use fusile_maths::parts;

/// A spare element after each so many keeps strided accesses from falling in one bank.
const BANKS: usize = 32;

fn padded(len: usize) -> usize {
    len + len / BANKS
}

/// The workgroup's memory that a row of `len` takes.
pub fn tile_bytes(len: usize, dtype: DType) -> usize {
    parts(dtype) * (padded(len) * dtype.real().size()).next_multiple_of(16)
}

/// A team's row.
pub struct Row {
    array: Shared,
    start: Value,
}

impl Emitter<'_> {
    /// Fills the tile `id`. All the workgroup's threads are here.
    pub(super) fn tile(&mut self, id: ExprId) {
        let (code, nest, team) = (self.code, self.nest, self.team);
        let Expr::Tile(tile) = &nest[id] else { unreachable!("it is a tile") };
        let transformed = if let Method::Fourier(len) = tile.method { Some(len) } else { None };
        let len = transformed.or(tile.len.constant().map(|len| len as usize));
        let pitch = padded(len.expect("its schedule has bounded it"));
        let row = Row {
            array: self.shared(nest.dtype(id), self.context.gpu.threads / team.size * pitch),
            start: code.mul(self.split(code.thread()[1], team.size)[0], self.constant(pitch)),
        };

        let sweep =
            Sweep { vars: &tile.vars, roots: &tile.values[..1], stores: false, ordered: None };
        self.sweep(&sweep, team, &[], None, &mut |emitter, _| {
            let (element, at) = (emitter.evaluate(tile.values[0]), emitter.position(&tile.address));
            let at = transformed.map_or(at, |len| emitter.digits_reversed(at, len));
            emitter.set_in_row(&row, at, &element);
            Values::new()
        });
        code.barrier();
        match transformed {
            Some(len) => self.transform(tile, len, &row, team),
            None => self.note("row in workgroup memory".into()),
        }
        self.known.insert(id, Values::new());
        self.rows.push((id, row));
    }

    pub(super) fn read_tile(&self, id: ExprId, at: Value) -> Values {
        self.get_in_row(&self.rows.iter().rfind(|row| row.0 == id).expect("it is filled").1, at)
    }

    pub(super) fn get_in_row(&self, row: &Row, at: Value) -> Values {
        self.get(&row.array, self.place_in(row, at))
    }

    pub(super) fn set_in_row(&self, row: &Row, at: Value, parts: &[Value]) {
        self.put(&row.array, self.place_in(row, at), parts);
    }

    fn place_in(&self, row: &Row, at: Value) -> Value {
        self.code.add(self.code.add(row.start, at), self.split(at, BANKS)[0])
    }
}

//! Checks that a nest is well formed. The passes and the emitters rely on all of these:
//!
//! 1. A store's address and value depend on no variable but those of the nest's own loops.
//! 2. No list of loops has a variable twice, and no fold or tile reuses one of the nest's own.
//! 3. A loop with a window lies inside the loop that counts its blocks.
//! 4. The serial loop is one of the nest's own.
//! 5. An expression has operands of dtypes that it accepts, and the dtype that follows from theirs.
//! 6. A fold or a tile has a loop, and a scan follows one loop, forward or backward.
//! 7. A tile is used only by loads, each of a value that the tile has. A field is one that its
//!    fold or scan has.
//!
//! Nothing here asks about a size. That would add a guard, and make plans under test differ from others.

use super::print::Printer;
use super::{Atom, Expr, ExprId, Fold, Nest, Scan, Source, Var, VarSet};
use crate::size::Size;
use fusile_ir::{DType, Elementwise};

/// What is wrong, if anything is.
type Check = Result<(), &'static str>;

fn require(holds: bool, fault: &'static str) -> Check {
    if holds { Ok(()) } else { Err(fault) }
}

impl Nest<'_> {
    /// Checks the nest's invariants. An error names an expression as the nest's text does.
    pub fn verify(&self) -> Result<(), String> {
        let printer = Printer { nest: self, live: self.reachable(&self.roots()) };
        for &id in &printer.live {
            self.verify_expr(id).map_err(|fault| format!("{}: {fault}", printer.name(id)))?;
        }
        Ok(self.verify_own_loops()?)
    }

    fn verify_own_loops(&self) -> Check {
        let own = VarSet::of(&self.loops);
        self.verify_loops(&self.loops, VarSet::default())?;
        require(self.serial.is_none_or(|var| own.contains(var)), "the serial loop is missing")?;
        self.stores.iter().try_for_each(|store| {
            let used = self.vars_of(&store.address) | self.free(store.value);
            require(used.is_within(own), "a store uses a variable outside its loop")
        })
    }

    /// The loops over `outside` are open around those over `vars`.
    fn verify_loops(&self, vars: &[Var], mut outside: VarSet) -> Check {
        for &var in vars {
            require(!outside.contains(var), "a loop lies inside another over its variable")?;
            let has_block = self.window(var).is_none_or(|window| outside.contains(window.block));
            require(has_block, "a loop lies outside the one that counts its blocks")?;
            outside = outside | VarSet::of(&[var]);
        }
        Ok(())
    }

    fn verify_expr(&self, id: ExprId) -> Check {
        let (expr, operands) = (&self[id], self[id].operands());
        let dtypes: Vec<DType> = operands.iter().map(|&x| self.dtype(x)).collect();
        let gives = |dtype| require(self.dtype(id) == dtype, "its dtype does not follow");
        let uses_tile = operands.iter().any(|&x| matches!(self[x], Expr::Tile(_)));
        require(!uses_tile || matches!(expr, Expr::Load { .. }), "it uses a tile as a value")?;
        if let Expr::Fold(_) | Expr::Tile(_) = expr {
            require(!expr.loops().is_empty(), "it has no loop")?;
            self.verify_loops(expr.loops(), VarSet::of(&self.loops) | self.free(id))?;
        }
        match expr {
            Expr::Scalar(_) | Expr::Tile(_) | Expr::Load { source: Source::Buffer(_), .. } => {
                Ok(())
            }
            Expr::Constant(value) => gives(value.dtype()),
            Expr::Position(_) => require(self.dtype(id).is_integer(), "it is not an integer"),
            &Expr::Load { source: Source::Tile(tile, number), .. } => match &self[tile] {
                Expr::Tile(tile) if number < tile.values.len() => {
                    gives(self.dtype(tile.values[number]))
                }
                _ => Err("it loads a value that no tile has"),
            },
            Expr::Gather { .. } => require(dtypes == [DType::Int64], "its offset is not an int64"),
            &Expr::Apply(op, _) => {
                require(dtypes.len() == op.arity(), "it has the wrong number of operands")?;
                let (conditions, values) = dtypes.split_at(usize::from(op == Elementwise::Where));
                let agree = conditions.iter().all(|&x| x == DType::Bool)
                    && values.iter().all(|&x| x == values[0]);
                require(agree && op.accepts(values[0]), "its operands' dtypes do not suit it")?;
                gives(op.result(values[0]))
            }
            Expr::Select(..) => dtypes.iter().copied().try_for_each(gives),
            Expr::Fold(_) => gives(dtypes[0]),
            Expr::Scan(scan) => {
                let follows =
                    matches!(scan.along.terms[..], [(Atom::Var(_), Size::Constant(1 | -1))]);
                require(follows, "it does not follow one loop")?;
                gives(dtypes[0])
            }
            &Expr::Field(owner, field) => match &self[owner] {
                Expr::Fold(Fold { state, .. }) | Expr::Scan(Scan { state, .. })
                    if (1..state.len()).contains(&field) =>
                {
                    gives(self.dtype(state[field]))
                }
                _ => Err("it is a field that no state has"),
            },
        }
    }
}

//! Rebuilds expressions with variables or subexpressions replaced, simplifying on the way.

use super::{Atom, Bound, Expr, ExprId, Fold, Index, Nest, Scan, Source, Store, Tile, Var, Vars};
use fusile_ir::State;
use rustc_hash::FxHashMap;

/// What to replace.
#[derive(Default)]
pub struct Substitution {
    /// Each variable's new value, and the loops that take the place of its own.
    pub vars: Vec<(Var, Index, Vars)>,
    /// Replacements, which are not themselves rewritten.
    pub exprs: FxHashMap<ExprId, ExprId>,
}

impl Substitution {
    /// Replaces `var` by `value`, and its loop by `loops`.
    pub fn of(var: Var, value: impl Into<Index>, loops: &[Var]) -> Substitution {
        Substitution { vars: vec![(var, value.into(), loops.into())], ..Substitution::default() }
    }

    /// Replaces the first expression of each pair by the second.
    pub fn of_exprs(pairs: impl IntoIterator<Item = (ExprId, ExprId)>) -> Substitution {
        Substitution { exprs: pairs.into_iter().collect(), ..Substitution::default() }
    }

    fn find(&self, var: Var) -> Option<&(Var, Index, Vars)> {
        self.vars.iter().find(|entry| entry.0 == var)
    }

    fn loops(&self, vars: &[Var]) -> Vars {
        vars.iter()
            .flat_map(|&var| self.find(var).map_or([var][..].into(), |x| x.2.clone()))
            .collect()
    }
}

impl Nest<'_> {
    /// New variables with the same ranges as `vars`, and the change to them.
    pub fn copy_loops(&mut self, vars: &[Var]) -> (Vars, Substitution) {
        let copies: Vars =
            vars.iter().map(|&x| self.new_var(self.extent(x), self.window(x))).collect();
        let vars = vars.iter().zip(&copies).map(|(&var, &copy)| (var, copy.into(), Vars::new()));
        (copies.clone(), Substitution { vars: vars.collect(), ..Substitution::default() })
    }

    /// Rewrites the whole nest.
    pub fn substitute(&mut self, change: &Substitution) {
        self.loops = change.loops(&self.loops);
        self.stores = self.substituted_stores(change);
    }

    /// The stores, as they would be after `change`.
    pub fn substituted_stores(&mut self, change: &Substitution) -> Vec<Store> {
        let values = self.rewrite(&self.roots(), change);
        let mut stores = self.stores.clone();
        for (store, value) in stores.iter_mut().zip(values) {
            (store.address, store.value) = (self.rewrite_index(&store.address, change), value);
        }
        stores
    }

    /// Rewritten copies of `roots`.
    pub fn rewrite(&mut self, roots: &[ExprId], change: &Substitution) -> Vec<ExprId> {
        let mut new = change.exprs.clone();
        let edges =
            |id| if new.contains_key(&id) { Default::default() } else { self[id].operands() };
        for id in self.walk(roots, edges) {
            if !new.contains_key(&id) {
                let rebuilt = self.rebuild(id, change, |operand| new[&operand]);
                new.insert(id, rebuilt);
            }
        }
        roots.iter().map(|root| new[root]).collect()
    }

    /// The state of `count` elements of `fold` together, written out. `change` gives the elements, as
    /// its first variable takes each value from 0.
    pub fn combine_copies(
        &mut self,
        fold: &Fold,
        change: &mut Substitution,
        count: i64,
    ) -> State<ExprId> {
        let copy = |at| {
            change.vars[0].1 = Index::fixed(at);
            self.rewrite(&fold.state, change).into()
        };
        let copies: Vec<State<ExprId>> = (0..count).map(copy).collect();
        copies.into_iter().reduce(|a, b| fold.op.append(self, &a, &b)).expect("there is a copy")
    }

    /// Passes every expression, operands first, through `replace`, which sees it with its operands
    /// already replaced.
    pub fn transform(&mut self, replace: impl FnMut(&mut Self, ExprId) -> ExprId) {
        let values = self.transformed(&self.roots(), replace);
        self.stores.iter_mut().zip(values).for_each(|(store, value)| store.value = value);
    }

    /// A copy of `value` that reads memory only where `bound` holds.
    pub fn guarded(&mut self, value: ExprId, bound: &Bound) -> ExprId {
        let guard = |nest: &mut Self, id| {
            let (mut expr, vars) = (nest[id].clone(), nest.vars_of(&bound.0));
            if let Expr::Load { guard, .. } | Expr::Gather { guard, .. } = &mut expr
                && nest.free(id).meets(vars)
            {
                guard.extend(nest.condition([bound.clone()]).expect("it can hold"));
            }
            nest.add(expr, nest.dtype(id))
        };
        self.transformed(&[value], guard)[0]
    }

    fn transformed(
        &mut self,
        roots: &[ExprId],
        mut replace: impl FnMut(&mut Self, ExprId) -> ExprId,
    ) -> Vec<ExprId> {
        let (unchanged, mut new) = (Substitution::default(), FxHashMap::default());
        for id in self.reachable(roots) {
            let same = self[id].operands().iter().all(|operand| new[operand] == *operand);
            let rebuilt =
                if same { id } else { self.rebuild(id, &unchanged, |operand| new[&operand]) };
            new.insert(id, replace(self, rebuilt));
        }
        roots.iter().map(|root| new[root]).collect()
    }

    fn rebuild(
        &mut self,
        id: ExprId,
        change: &Substitution,
        new: impl Fn(ExprId) -> ExprId,
    ) -> ExprId {
        let (expr, dtype) = (self[id].clone(), self.dtype(id));
        let bounds: Vec<Bound> =
            expr.bounds().iter().map(|x| Bound(self.rewrite_index(&x.0, change))).collect();
        let condition = self.condition(bounds);
        let expr = match expr {
            Expr::Constant(_) | Expr::Scalar(_) => return id,
            Expr::Position(index) => Expr::Position(self.rewrite_index(&index, change)),
            Expr::Load { mut source, address, .. } => {
                if let Source::Tile(tile, _) = &mut source {
                    *tile = new(*tile);
                }
                let address = self.rewrite_index(&address, change);
                return self.load(source, address, condition, dtype);
            }
            Expr::Gather { node, address, offset, .. } => {
                let Some(guard) = condition else { return self.zero(dtype) };
                let address = self.rewrite_index(&address, change);
                Expr::Gather { node, address, offset: new(offset), guard }
            }
            Expr::Apply(op, operands) => Expr::Apply(op, operands.into_iter().map(new).collect()),
            Expr::Select(_, arms) => return self.choose(condition, arms.map(new)),
            Expr::Fold(fold) => Expr::Fold(Fold {
                vars: change.loops(&fold.vars),
                state: fold.state.iter().copied().map(new).collect(),
                ..fold
            }),
            Expr::Scan(Scan { op, along, state }) => Expr::Scan(Scan {
                op,
                along: self.rewrite_index(&along, change),
                state: state.into_iter().map(new).collect(),
            }),
            Expr::Field(owner, field) => Expr::Field(new(owner), field),
            Expr::Tile(tile) => Expr::Tile(Tile {
                vars: change.loops(&tile.vars),
                values: tile.values.iter().copied().map(new).collect(),
                address: self.rewrite_index(&tile.address, change),
                ..tile
            }),
        };
        self.add(expr, dtype)
    }

    pub fn rewrite_index(&mut self, index: &Index, change: &Substitution) -> Index {
        let mut sum = Index::fixed(index.offset);
        let mut unflattened: Option<(usize, Vec<Index>)> = None;
        for &(atom, step) in &index.terms {
            let value = match atom {
                Atom::Var(var) => change.find(var).map_or(var.into(), |entry| entry.1.clone()),
                Atom::Component { of, .. }
                    if !change.vars.iter().any(|x| self.delinearised[of].vars.contains(x.0)) =>
                {
                    Index::of(atom)
                }
                Atom::Component { of, axis } => {
                    // The components of one position are neighbours in the sorted terms.
                    let (_, components) = match &unflattened {
                        Some(known) if known.0 == of => known,
                        _ => {
                            let old = self.delinearised[of].clone();
                            let flat = self.rewrite_index(&old.flat, change);
                            let components = if old.must_clamp {
                                self.divide(&flat, old.shape, true)
                            } else {
                                self.unflatten(&flat, &old.shape)
                            };
                            unflattened.insert((of, components))
                        }
                    };
                    components[axis].clone()
                }
            };
            sum = self.add_scaled(sum, &value, step);
        }
        self.recombine(sum)
    }

    /// Every index that the stores depend on, those inside components included.
    pub fn live_indices(&self) -> Vec<&Index> {
        let exprs = self.reachable(&self.roots()).into_iter().flat_map(|id| self[id].indices());
        let mut indices: Vec<&Index> =
            self.stores.iter().map(|x| &x.address).chain(exprs).collect();
        for of in (0..self.delinearised.len()).rev() {
            if indices.iter().any(|index| index.has_component_of(of)) {
                indices.push(&self.delinearised[of].flat);
            }
        }
        indices
    }

    /// Every distinct list of loops: the nest's own, then those of its folds and tiles.
    pub fn loop_lists(&self) -> Vec<Vars> {
        let mut lists = vec![self.loops.clone()];
        for id in self.reachable(&self.roots()) {
            let vars = self[id].loops();
            if !vars.is_empty() && !lists.iter().any(|list| list[..] == *vars) {
                lists.push(vars.into());
            }
        }
        lists
    }
}

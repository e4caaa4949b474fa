//! Keeps a row in the workgroup's memory, if its team would read it more than once.
//!
//! Softmax reads a row for its maximum, for its sum and for its results. The rows of all a core's teams
//! overflow its cache, so otherwise each of those would go to memory.

use super::{Context, teams, tile_bytes};
use crate::nest::{
    Atom, Expr, ExprId, Index, Method, Nest, Source, Substitution, Tile, Var, VarSet,
};
use crate::schedule::products::Products;
use crate::schedule::scans::scans;
use crate::size::Size;

/// The bytes that are left for merging the states of folds.
const MERGE_BYTES: usize = 2048;

pub fn stage_rows(nest: &mut Nest, context: Context) {
    if !context.is_large(nest) || Products::of(nest).is_some() || scans(nest).is_some() {
        return;
    }
    let depth = teams::row_depth(nest);
    let team = teams::for_rows(nest, depth, context);
    if team == 1 {
        return;
    }
    let (mut room, mut change) = (context.gpu.shared_bytes - MERGE_BYTES, Substitution::default());
    for readers in rereads(nest, VarSet::of(&nest.loops[..depth])) {
        let (first, var) = readers[0];
        let bytes = |len: usize| context.gpu.threads / team * tile_bytes(len, nest.dtype(first));
        let mut lens = (0..).map(|power| 1 << power).take_while(|&len| bytes(len) <= room);
        let holds = |&len: &usize| nest.sizes.less(nest.extent(var), len as i64 + 1);
        let Some(len) = lens.find(holds).filter(|_| !nest.is_out_of_vars()) else { continue };
        room -= bytes(len);

        let (vars, to_copy) = nest.copy_loops(&[var]);
        let (values, address, len) =
            (nest.rewrite(&[first], &to_copy), vars[0].into(), (len as i64).into());
        let tile = Tile { vars, values, address, len, method: Method::Direct };
        for (load, var) in readers {
            change
                .exprs
                .insert(load, nest.read_tile(tile.clone(), &var.into(), Some(Vec::new()))[0]);
        }
    }
    nest.substitute(&change);
}

/// For each contiguous row that several loops read, their loads and their variables.
fn rereads(nest: &Nest, rows: VarSet) -> Vec<Vec<(ExprId, Var)>> {
    let mut groups: Vec<((Source, Index, Size), Vec<_>)> = Vec::new();
    for id in nest.reachable(&nest.roots()) {
        let Expr::Load { source, address, guard } = &nest[id] else { continue };
        let along = address.terms.iter().find_map(|&(atom, _)| match atom {
            Atom::Var(var) if !rows.contains(var) => Some(var),
            _ => None,
        });
        let is_whole_row = |&var: &Var| {
            guard.is_empty()
                && nest.free(id) == rows | VarSet::of(&[var])
                && nest.stride(address, var) == Some(Size::ONE)
                && !nest.is_tiled(var)
        };
        let Some(var) = along.filter(is_whole_row) else { continue };
        let row = (*source, nest.add_scaled(address.clone(), &var.into(), -1), nest.extent(var));
        match groups.iter_mut().find(|group| group.0 == row) {
            Some(group) => group.1.push((id, var)),
            None => groups.push((row, vec![(id, var)])),
        }
    }
    groups.into_iter().map(|group| group.1).filter(|readers| readers.len() > 1).collect()
}

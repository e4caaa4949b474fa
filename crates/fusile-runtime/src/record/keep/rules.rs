//! Which held intermediates to store, as a pure function of facts about a walk.

use crate::immediate::Budget;

/// A value is inflated if it has this many times the elements of anything that it is made from.
pub const INFLATION: usize = 16;

/// What an operation does with its operands' elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// It needs about one of them for each of its own. A computed node counts as this too.
    Map,
    /// A kernel could not compute it beside its reader if it `is_outer`: long, and across memory or with few results.
    Fold {
        is_outer: bool,
    },
    Product,
    Scan,
    /// It changes its first operand, and perhaps `leaves_most` of that as it was.
    Write {
        leaves_most: bool,
    },
}

/// What the rules know of one node.
pub struct Facts<'a> {
    pub role: Role,
    pub size: usize,
    pub operands: &'a [usize],
    pub is_root: bool,
    pub is_held: bool,
    pub is_computed: bool,
    pub is_inflated: bool,
    /// What earlier evaluations spent on it without storing it, counted in elements.
    pub recomputed: usize,
}

/// What a node passes on to its readers.
#[derive(Clone, Copy, Default)]
struct Inherited {
    /// The size of the largest array behind it of which a small part is about to be written.
    overwritten: usize,
    /// Whether it rests on work that was done before, and that the program has since let go of.
    extends_old_work: bool,
    /// Whether computing it again would repeat most of a product, a scan or an outer fold.
    repeats_a_pass: bool,
    /// A buffer of its size that it is mapped from, and that nothing outside the walk holds.
    orphan: Option<usize>,
}

/// Roughly how many elements of each node the roots need. `order` has the pending nodes, operands first.
pub fn needs(nodes: &[Facts], order: &[usize]) -> Vec<usize> {
    let mut needs: Vec<usize> = nodes.iter().map(|x| if x.is_root { x.size } else { 0 }).collect();
    for &at in order.iter().rev() {
        let node = &nodes[at];
        // Any element of a scan may take all the others.
        if needs[at] > 0 && node.role == Role::Scan {
            needs[at] = node.size;
        }
        for &operand in node.operands {
            let size = nodes[operand].size;
            let folds = matches!(node.role, Role::Fold { .. } | Role::Product);
            let each = if folds { size.div_ceil(node.size) } else { 1 };
            needs[operand] = needs[operand].saturating_add(needs[at] * each).min(size);
        }
    }
    needs
}

/// The held nodes that would cost more to leave pending. When a chain `is_cut`, that is its state.
pub fn worth_storing(
    nodes: &[Facts],
    order: &[usize],
    needs: &[usize],
    is_cut: bool,
    budget: Budget,
) -> Vec<usize> {
    let (mut inherited, mut stored) = (vec![Inherited::default(); nodes.len()], Vec::new());
    for node in nodes.iter().filter(|node| node.role == Role::Write { leaves_most: true }) {
        inherited[node.operands[0]].overwritten = node.size;
    }
    for (at, _) in
        nodes.iter().enumerate().filter(|(_, x)| x.is_computed && !x.is_held && !x.is_root)
    {
        inherited[at].orphan = Some(at);
    }
    let largest_leaf = nodes.iter().filter(|x| x.operands.is_empty()).map(|x| x.size).max();
    for &at in order {
        let node = &nodes[at];
        let operands = || node.operands.iter().map(|&x| (&nodes[x], inherited[x]));
        let overwritten = match node.role {
            Role::Write { .. } => 0,
            _ => operands().map(|x| x.1.overwritten).max().unwrap_or(0),
        };
        let extends_old_work = operands().any(|x| x.1.extends_old_work);
        let is_pass =
            matches!(node.role, Role::Product | Role::Scan | Role::Fold { is_outer: true });
        let repeats_a_pass = is_pass && 2 * needs[at] > node.size
            || operands().any(|(operand, x)| x.repeats_a_pass && operand.size == node.size);
        let alike =
            operands().filter(|(operand, _)| node.role == Role::Map && operand.size == node.size);
        let orphan = alike.filter_map(|x| x.1.orphan).find(|&x| inherited[x].orphan.is_some());

        // `r -= step * q; r @ r` can write `r` over its old buffer as it goes by, and will need it again.
        let succeeds_a_buffer = orphan.is_some() && needs[at] == node.size;
        // The next steps of a loop will start from it, as they will not from a step's matrix of all pairs.
        let is_state = is_cut && Some(node.size / INFLATION) <= largest_leaf;
        // `y = f(x); y.sum(); y.max(); y.min()`: rent has come to the price of buying.
        let has_repaid = node.recomputed >= node.size;
        // `v = v + 1; print(v[0])` in a loop would recompute an ever longer chain.
        let is_regrowing = node.recomputed == 0 && extends_old_work;
        // `row = a[0] * 2; a[0] = 0` would otherwise need a copy of all of `a`.
        let blocks_a_write = node.size <= overwritten;
        // A fill or a range is as cheap to make as to load, but small steps on a stored one need no kernel.
        let is_free = node.operands.is_empty() && !(has_repaid && budget.admits(needs[at]));

        let is_stored = (is_state
            || succeeds_a_buffer
            || repeats_a_pass
            || has_repaid
            || is_regrowing
            || blocks_a_write)
            && (node.is_held && !node.is_root)
            && !(is_free || node.is_inflated);
        stored.extend(is_stored.then_some(at));
        if let Some(taken) = orphan.filter(|_| is_stored || node.is_root) {
            inherited[taken].orphan = None;
        }
        inherited[at] = Inherited {
            orphan,
            overwritten: overwritten.max(inherited[at].overwritten),
            extends_old_work: !node.is_held && (extends_old_work || node.recomputed > 0),
            repeats_a_pass: repeats_a_pass && !(is_stored || node.is_root),
        };
    }
    stored
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    const LARGE: usize = 1 << 20;
    const FOLD: Role = Role::Fold { is_outer: false };

    fn node(role: Role, size: usize, operands: &[usize]) -> Facts<'_> {
        let (is_root, is_held, is_inflated) = (false, false, false);
        Facts {
            role,
            size,
            operands,
            is_root,
            is_held,
            is_computed: false,
            is_inflated,
            recomputed: 0,
        }
    }

    fn held(role: Role, size: usize, operands: &[usize]) -> Facts<'_> {
        Facts { is_held: true, ..node(role, size, operands) }
    }

    /// Node 0 is a buffer, `pending` follow it, and the last of them is the root.
    fn stored<const N: usize>(pending: [Facts; N], is_cut: bool) -> Vec<usize> {
        let mut nodes: Vec<Facts> =
            [node(Role::Map, LARGE, &[])].into_iter().chain(pending).collect();
        nodes[N].is_root = true;
        let order: Vec<usize> = (1..=N).filter(|&at| !nodes[at].is_computed).collect();
        worth_storing(&nodes, &order, &needs(&nodes, &order), is_cut, Budget::of(&Config::DEFAULT))
    }

    #[test]
    fn an_intermediate_is_stored_once_that_has_been_repaid_or_its_chain_is_cut() {
        for (recomputed, is_cut, want) in [(0, false, 0), (LARGE, false, 1), (0, true, 1)] {
            let y = Facts { recomputed, ..held(Role::Map, LARGE, &[0]) };
            assert_eq!(stored([y, node(FOLD, 1, &[1])], is_cut).len(), want);
        }
    }

    #[test]
    fn one_value_takes_over_a_buffer_that_the_program_has_dropped() {
        for (is_held, want) in [(false, &[2][..]), (true, &[])] {
            let old = Facts { is_computed: true, is_held, ..node(Role::Map, LARGE, &[]) };
            let nodes = [
                old,
                held(Role::Map, LARGE, &[1]),
                held(Role::Map, LARGE, &[1, 2]),
                node(FOLD, 1, &[3]),
            ];
            assert_eq!(stored(nodes, false), want);
        }
    }

    #[test]
    fn an_inflated_value_is_never_stored() {
        let pairs = Facts { is_inflated: true, ..held(Role::Map, LARGE * LARGE, &[0]) };
        assert_eq!(stored([pairs, node(FOLD, 1, &[1])], true), []);
    }

    #[test]
    fn a_cut_stores_nothing_far_larger_than_the_chains_inputs() {
        let distances = held(FOLD, 100 * LARGE, &[0]);
        assert_eq!(stored([distances, node(FOLD, LARGE, &[1])], true), []);
    }

    #[test]
    fn a_product_is_stored_with_its_epilogue_unless_little_of_it_is_needed() {
        for (reader, want) in [(FOLD, &[2][..]), (Role::Map, &[])] {
            let layer = [
                node(Role::Product, LARGE, &[0, 0]),
                held(Role::Map, LARGE, &[1]),
                node(reader, 1, &[2]),
            ];
            assert_eq!(stored(layer, false), want);
        }
    }

    #[test]
    fn the_end_of_a_chain_that_was_computed_before_is_stored() {
        let old = Facts { recomputed: 1, ..node(Role::Map, LARGE, &[0]) };
        assert_eq!(
            stored([old, held(Role::Map, LARGE, &[1]), node(Role::Map, 1, &[2])], false),
            [2]
        );
    }

    #[test]
    fn a_reader_is_stored_before_a_small_write() {
        for (leaves_most, want) in [(true, &[1][..]), (false, &[])] {
            let write = node(Role::Write { leaves_most }, LARGE, &[0, 1]);
            assert_eq!(stored([held(Role::Map, 100, &[0]), write], false), want);
        }
    }

    #[test]
    fn a_fill_is_stored_only_for_small_steps() {
        for (reader, want) in [(100, &[1][..]), (LARGE, &[])] {
            let fill = Facts { recomputed: LARGE, ..held(Role::Map, LARGE, &[]) };
            assert_eq!(stored([fill, node(Role::Map, reader, &[1])], true), want);
        }
    }
}

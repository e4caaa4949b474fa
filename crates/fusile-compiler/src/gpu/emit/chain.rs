//! A long scan that reads its operand once, on a GPU whose workgroups may wait for earlier ones.
//!
//! A workgroup takes the next **link** of a line, scans it in registers, and posts its total in a
//! [ledger](super::ledger). Links are taken as workgroups start, so whichever one waits for is already running.

use super::ledger::Ledger;
use super::rows::Team;
use super::scan::{Combine, read_ahead};
use super::{Emitter, emit, emit_by};
use crate::gpu::Context;
use crate::nest::{Buffer, ExprId, Nest, Store, Var, Vars};
use crate::plan::Pass;
use crate::schedule::{Running, flatten, partial, regroup, scans};
use crate::size::Size;
use fusile_ir::DType::UInt32;
use fusile_ir::kernel::{Value, Values};
use fusile_ir::primitive::Comparison;

/// The scans of a nest, cut into links.
pub struct Chain {
    var: Var,
    ids: Vec<ExprId>,
    /// The elements that each thread takes.
    depth: usize,
}

impl Chain {
    /// For the scans `ids` along `var`, if its lines have several links and the GPU allows it. A float sum's
    /// links could start below the ends of those before them, so it has none.
    pub fn of(nest: &Nest, var: Var, ids: Vec<ExprId>, context: Context) -> Option<Chain> {
        let Context { gpu, tuning, .. } = context;
        let is_exact = |&id: &ExprId| !scans::scan(nest, id).op.rounds(nest.dtype(id));
        // Nothing is in flight while a link waits.
        let bytes = 2.0 * tuning.bytes_in_flight;
        let depth = read_ahead(nest, var, bytes, tuning.thread_elements, context);
        let is_possible = gpu.has_forward_progress
            && ids.iter().all(is_exact)
            && nest.size_class(&[var]) > (depth * gpu.threads) as f64;
        is_possible.then_some(Chain { var, ids, depth })
    }

    /// The pass that clears the ledger, which is added to the `partials`, and the one that does the work of `nest`.
    pub fn emit(&self, nest: &Nest, partials: &mut Vec<Size>, context: Context) -> [Pass; 2] {
        let sizes = nest.sizes;
        let per_line = sizes.div_ceil(nest.extent(self.var), self.len(context) as i64);
        let lines = sizes.product(self.lines(nest).iter().map(|&line| nest.extent(line)));
        let links = sizes.mul(lines, per_line);
        let fields = self.ids.iter().flat_map(|&id| &scans::scan(nest, id).state);
        let len = Ledger::len(sizes, links, fields.map(|&field| nest.dtype(field)));

        let (buffer, mut clear) = (partial(partials, nest, &[len], UInt32), Nest::new(sizes));
        let (word, value) = (clear.new_var(len, None), clear.zero(UInt32));
        clear.loops.push(word);
        clear.stores.push(Store { buffer, address: word.into(), value });
        let work = emit_by(nest, context, Some(len), |emitter| {
            emitter.chain(self, buffer);
            links
        });
        [emit(&clear, context), work]
    }

    /// The elements in a link.
    fn len(&self, context: Context) -> usize {
        self.depth * context.gpu.threads
    }

    fn lines(&self, nest: &Nest) -> Vars {
        nest.loops.iter().copied().filter(|&other| other != self.var).collect()
    }
}

impl Emitter<'_> {
    /// A workgroup for each link, with its ledger in `buffer`.
    fn chain(&mut self, chain: &Chain, buffer: Buffer) {
        let (code, nest, math, len) = (self.code, self.nest, self.math, chain.len(self.context));
        let (lines, width) = (chain.lines(nest), self.context.gpu.subgroup);
        self.note(format!("scan in chained links of {len}"));
        let scans: Vec<Running> =
            chain.ids.iter().map(|&id| Running::new(nest, id, false)).collect();
        let identities: Vec<Values> = scans.iter().map(|scan| scan.identity(math, 1)).collect();
        let identity = flatten(&identities);
        let combine: &Combine = &|earlier, later| {
            let pairs = regroup(earlier, &identities).into_iter().zip(regroup(later, &identities));
            scans.iter().zip(pairs).flat_map(|(scan, (a, b))| scan.combine(math, &a, &b)).collect()
        };

        let (range, mut extents) = (self.range(chain.var), self.extents(&lines));
        let per_line = self.pieces(range[1], len);
        extents.push(per_line);
        let (links, [group, thread]) = (self.product(&extents), code.thread());
        let ledger = Ledger { place: self.arguments.place(buffer, UInt32, Size::ZERO), links };
        let is_real = self.is_less(group, links);
        self.only_if(is_real, |emitter| {
            let number = emitter.take_link(ledger);
            let mut index = math.unravel(number, &extents);
            let link = index.pop().expect("it was pushed");
            let [subgroup, member] = emitter.split(thread, width);
            emitter.bindings.extend(lines.iter().copied().zip(index));
            emitter.team = Team { size: width, member };
            emitter.prepare_row();

            let skipped = code.mul(subgroup, emitter.constant(chain.depth * width));
            let first = code.add(code.mul(link, emitter.constant(len)), skipped);
            let stretches = emitter.fetch_stretches(chain.var, range, first, chain.depth, is_real);
            let (mut total, mut prefixes) = (identity.clone(), Vec::new());
            for stretch in &stretches {
                let elements =
                    emitter.in_stretch(stretch, |x| x.elements(stretch.is_active, &scans));
                let [prefix, all] = emitter.prefixes(width, combine, flatten(&elements));
                prefixes.push(combine(&total, &prefix));
                total = combine(&total, &all);
            }

            let start = emitter.start_of_subgroup(&total, &identity, combine, |total| {
                emitter.look_back(ledger, [number, link, per_line], total, &identity, combine)
            });
            for (stretch, prefix) in stretches.iter().zip(prefixes) {
                emitter.in_stretch(stretch, |emitter| {
                    let results = regroup(&combine(&start, &prefix), &identities);
                    chain.ids.iter().zip(results).for_each(|(&id, x)| emitter.known.insert(id, x));
                    emitter.only_if(stretch.is_active, Self::store);
                });
            }
        });
    }

    /// The fold of all that comes before this subgroup's elements, whose own is `total`. The last subgroup
    /// has `start_of_link` find the fold of the earlier links, given this one's.
    fn start_of_subgroup(
        &self,
        total: &[Value],
        identity: &[Value],
        combine: &Combine,
        start_of_link: impl FnOnce(Values) -> Values,
    ) -> Values {
        let (code, gpu) = (self.code, self.context.gpu);
        let ([own, lane], count) =
            (self.split(code.thread()[1], gpu.subgroup), gpu.threads / gpu.subgroup);
        let arrays: Vec<_> =
            total.iter().map(|&x| self.shared(code.type_of(x).dtype, count)).collect();
        let get = |at| arrays.iter().flat_map(|array| self.get(array, at)).collect::<Values>();
        let put = |state: &[Value]| {
            code.only_if(code.compare(Comparison::Eq, lane, self.constant(0)), || {
                arrays.iter().zip(state).for_each(|(array, &part)| self.put(array, own, &[part]));
            });
        };
        put(total);
        code.barrier();
        let earlier = [self.constant(0), own];
        let within =
            code.count(earlier, self.constant(1), identity, |at, all| combine(all, &get(at)));
        // No other subgroup reads the last one's total, so the link's start takes its place.
        let last = self.constant(count - 1);
        code.only_if(code.compare(Comparison::Eq, own, last), || {
            put(&start_of_link(combine(&within, total)));
        });
        code.barrier();
        combine(&get(last), &within)
    }
}

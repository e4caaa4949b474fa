//! A fused kernel before it is scheduled: loops, and the elements that they store.
//!
//! Views are gone, folded into addresses, and equal expressions are shared. Where an expression is
//! computed is implied: just inside the last loop whose variable it uses. A fold or a tile brings
//! loops of its own. Fusion builds a nest, and each target's schedule reshapes it and emits it.
//!
//! So softmax, layer normalisation and all-pairs sums are each one nest, with no pattern for any of them.

mod delinearise;
mod index;
mod order;
mod print;
mod rewrite;
mod verify;

pub use crate::size::SHORT;
pub use delinearise::Delinearised;
pub use index::{Atom, Bound, Condition, Index, Span, Var, VarSet, Vars};

pub type FoldOrder = crate::order::FoldOrder<Size>;
pub use rewrite::Substitution;

use crate::size::{Size, Sizes};
use fusile_ir::graph::NodeId;
use fusile_ir::{Algebra, DType, Elementwise, Format, Reduction, Scalar, State};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// An expression of one nest. Its operands have smaller ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExprId(u32);

impl ExprId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Memory that outlives a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Buffer {
    /// The elements of a graph node.
    Node(NodeId),
    /// What one pass of a kernel leaves for the next: the results of a fold's blocks, or a packed factor.
    Partial(usize),
}

/// What a load reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Buffer(Buffer),
    /// A tile, and which of its values.
    Tile(ExprId, usize),
}

/// Combines a state over some loops. As an expression, it is the first [field](Expr::Field) of the result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fold {
    pub op: Reduction,
    /// Folds that have the same loops do not depend on each other, and can run together.
    pub vars: Vars,
    /// The [lifted](Reduction::lift) element.
    pub state: State<ExprId>,
    /// If it is an element of a matrix product, what that multiplies. Its state is then the product of
    /// two factors, each cast from that if need be, and need not be rounded before it is added.
    pub product: Option<Format>,
    /// What decides the order of its arithmetic, if its result depends on that and it is no product.
    pub order: Option<FoldOrder>,
}

/// Combines a state up to and including the present step of a loop, from the start of its window.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    pub op: Reduction,
    /// The loop's variable, or its distance from the end if the scan runs backward.
    pub along: Index,
    /// The [lifted](Reduction::lift) element.
    pub state: State<ExprId>,
}

/// Computes values over some loops, each into an array in scratch memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub vars: Vars,
    pub values: Vec<ExprId>,
    /// Where each value goes in its array.
    pub address: Index,
    /// The length of each array.
    pub len: Size,
    pub method: Method,
}

/// How a tile is filled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    /// In the order of its loops.
    Direct,
    /// Likewise, from short rows that lie far apart: it is a block of a product's factor.
    Pack,
    /// Its value is a load that is contiguous along the last loop but one.
    Transpose,
    /// Its values are folds, whose loops run outside its own.
    Sweep,
    /// Its values are the whole states of scans along its first loop.
    Scan,
    /// Its values are a matrix product, or the two parts of one, computed a patch at a time. A
    /// third loop, if it has one, counts the panels of a right factor that tasks share.
    Product(Patch),
    /// Its first value is a line of this length, whose Fourier transform it then holds. The second is
    /// the root of unity that has the same position.
    Fourier(usize),
}

/// The part of a matrix product whose sums are kept in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Patch {
    pub rows: usize,
    /// The vectors in each row.
    pub vectors: usize,
    pub lanes: usize,
}

impl Patch {
    pub fn columns(&self) -> usize {
        self.vectors * self.lanes
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Constant(Scalar),
    /// The graph's scalar argument with this number.
    Scalar(u32),
    /// An index, as an `Int64`.
    Position(Index),
    /// Where `guard` fails, the address is out of range and the value is never used.
    Load {
        source: Source,
        address: Index,
        guard: Condition,
    },
    /// A load from `offset` elements after `address`.
    Gather {
        node: NodeId,
        address: Index,
        offset: ExprId,
        guard: Condition,
    },
    Apply(Elementwise, SmallVec<[ExprId; 3]>),
    /// The first where the condition holds, and the second elsewhere.
    Select(Condition, [ExprId; 2]),
    Fold(Fold),
    Scan(Scan),
    /// A field of a fold's or a scan's state, other than the first.
    Field(ExprId, usize),
    Tile(Tile),
}

impl Expr {
    pub fn operands(&self) -> SmallVec<[ExprId; 3]> {
        match self {
            Expr::Load { source: Source::Tile(only, _), .. }
            | Expr::Gather { offset: only, .. }
            | Expr::Field(only, _) => [*only][..].into(),
            Expr::Constant(_) | Expr::Scalar(_) | Expr::Position(_) | Expr::Load { .. } => {
                SmallVec::new()
            }
            Expr::Apply(_, operands) => operands.clone(),
            Expr::Select(_, arms) => arms[..].into(),
            Expr::Fold(Fold { state, .. }) | Expr::Scan(Scan { state, .. }) => state[..].into(),
            Expr::Tile(tile) => tile.values[..].into(),
        }
    }

    /// The bounds that it tests.
    pub fn bounds(&self) -> &[Bound] {
        match self {
            Expr::Load { guard: bounds, .. }
            | Expr::Gather { guard: bounds, .. }
            | Expr::Select(bounds, _) => bounds,
            _ => &[],
        }
    }

    /// Every index in it.
    pub fn indices(&self) -> impl Iterator<Item = &Index> {
        let own = match self {
            Expr::Position(index)
            | Expr::Scan(Scan { along: index, .. })
            | Expr::Load { address: index, .. }
            | Expr::Gather { address: index, .. } => Some(index),
            Expr::Tile(tile) => Some(&tile.address),
            _ => None,
        };
        own.into_iter().chain(self.bounds().iter().map(|bound| &bound.0))
    }

    /// The loops that it runs.
    pub fn loops(&self) -> &[Var] {
        match self {
            Expr::Fold(Fold { vars, .. }) | Expr::Tile(Tile { vars, .. }) => vars,
            _ => &[],
        }
    }
}

/// The range of a variable, and how its loop runs.
#[derive(Clone, Copy, Debug)]
struct Loop {
    extent: Size,
    window: Option<Window>,
    /// How many lanes of a vector its iterations fill, once the schedule has decided. 1 is scalar.
    lanes: Option<usize>,
}

/// Keeps a variable to `block * len + reach[0] .. (block + 1) * len + reach[1]`, within its extent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub block: Var,
    pub len: Size,
    pub reach: [i64; 2],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Store {
    pub buffer: Buffer,
    pub address: Index,
    pub value: ExprId,
}

#[derive(Clone)]
pub struct Nest<'a> {
    pub sizes: &'a Sizes,
    /// The outer loops. Their iterations are independent, and each reads all that it needs before it stores.
    pub loops: Vars,
    /// The outer loop, if any, whose iterations one thread must take in order.
    pub serial: Option<Var>,
    /// The loops over the rows and the columns of a product, if nothing reads what it stores above its diagonal.
    pub triangle: Option<[Var; 2]>,
    pub stores: Vec<Store>,
    /// The strides of each buffer, from which a stencil's shifts can be recognised.
    pub strides: FxHashMap<Buffer, Vec<Size>>,
    pub delinearised: Vec<Delinearised>,
    vars: Vec<Loop>,
    /// Each expression, with its dtype and the variables that it depends on.
    exprs: Vec<(Expr, DType, VarSet)>,
    shared: FxHashMap<(Expr, DType), ExprId>,
}

impl<'a> Nest<'a> {
    pub fn new(sizes: &'a Sizes) -> Nest<'a> {
        Nest {
            sizes,
            loops: Vars::new(),
            serial: None,
            triangle: None,
            stores: Vec::new(),
            strides: FxHashMap::default(),
            delinearised: Vec::new(),
            vars: Vec::new(),
            exprs: Vec::new(),
            shared: FxHashMap::default(),
        }
    }

    pub fn new_var(&mut self, extent: Size, window: Option<Window>) -> Var {
        self.vars.push(Loop { extent, window, lanes: None });
        Var(u8::try_from(self.vars.len() - 1)
            .expect("passes stop adding loops before they run out"))
    }

    /// A new variable with the range of `var`, whose loop has `lanes`.
    pub fn copy_var(&mut self, var: Var, lanes: usize) -> Var {
        let copy = self.new_var(self.extent(var), self.window(var));
        self.set_lanes(copy, lanes);
        copy
    }

    /// Keeps `var` to blocks of `len`, and returns the variable that counts them. Every loop over
    /// `var` must then be put inside one over the blocks. It must be [able to](Self::can_strip_mine).
    pub fn strip_mine(&mut self, var: Var, len: Size) -> Var {
        let sizes = self.sizes;
        let outer = self.window(var).map(|x| Window { len: sizes.div_floor(x.len, len), ..x });
        let block = self.new_var(sizes.div_ceil(self.extent(var), len), outer);
        self.vars[usize::from(block.0)].lanes = self.lanes(var).map(|_| 1);
        self.vars[usize::from(var.0)].window = Some(Window { block, len, reach: [0, 0] });
        block
    }

    /// Whether blocks of `len` fit evenly in any window that `var` already has.
    pub fn can_strip_mine(&self, var: Var, len: Size) -> bool {
        let fits = |x: Window| x.reach == [0, 0] && self.sizes.div_exact(x.len, len).is_some();
        !self.is_out_of_vars() && self.window(var).is_none_or(fits)
    }

    /// Whether `var` counts the blocks of a window.
    pub fn is_block(&self, var: Var) -> bool {
        self.vars.iter().any(|other| other.window.is_some_and(|window| window.block == var))
    }

    /// Whether `var` has a window, or counts the blocks of one.
    pub fn is_tiled(&self, var: Var) -> bool {
        self.window(var).is_some() || self.is_block(var)
    }

    /// Whether a scan follows the loop over `var`, which must then stay one loop.
    pub fn is_scanned(&self, var: Var) -> bool {
        self.exprs
            .iter()
            .any(|x| matches!(&x.0, Expr::Scan(scan) if scan.along.step(var) != Size::ZERO))
    }

    /// The first value of the window of `var`, before it is kept within the extent.
    pub fn window_start(&self, var: Var) -> Index {
        let start = |x: Window| self.add_scaled(Index::fixed(x.reach[0]), &x.block.into(), x.len);
        self.window(var).map_or(Index::fixed(0), start)
    }

    pub fn var_count(&self) -> usize {
        self.vars.len()
    }

    /// Whether optional transformations should stop adding variables.
    pub fn is_out_of_vars(&self) -> bool {
        self.vars.len() > 160
    }

    pub fn extent(&self, var: Var) -> Size {
        self.vars[usize::from(var.0)].extent
    }

    pub fn window(&self, var: Var) -> Option<Window> {
        self.vars[usize::from(var.0)].window
    }

    /// The lanes of the loop over `var`, if they are decided.
    pub fn lanes(&self, var: Var) -> Option<usize> {
        self.vars[usize::from(var.0)].lanes
    }

    /// The lanes of the loop over `var`, if it is a vector loop. Within another, it runs as a scalar one.
    pub fn vector_lanes(&self, var: Var) -> Option<usize> {
        self.lanes(var).filter(|&lanes| lanes > 1)
    }

    /// Each vector loop, with its lanes.
    pub fn vector_loops(&self) -> impl Iterator<Item = (Var, usize)> {
        let vars = (0..self.vars.len()).map(|number| Var(number as u8));
        vars.filter_map(|var| Some((var, self.vector_lanes(var)?)))
    }

    pub fn set_lanes(&mut self, var: Var, lanes: usize) {
        self.vars[usize::from(var.0)].lanes = Some(lanes);
    }

    /// Makes scalar each of `vars` whose lanes are not yet decided.
    pub fn keep_scalar(&mut self, vars: &[Var]) {
        vars.iter().for_each(|&var| self.set_lanes(var, self.lanes(var).unwrap_or(1)));
    }

    /// Roughly how many times the loop over `var` goes round.
    pub fn trips(&self, var: Var) -> f64 {
        let whole = self.sizes.estimate(self.extent(var));
        let part = |window: Window| {
            self.sizes.estimate(window.len) + (window.reach[1] - window.reach[0]) as f64
        };
        self.window(var).map_or(whole, |window| whole.min(part(window)))
    }

    /// Roughly how many points the loops over `vars` visit.
    pub fn volume(&self, vars: &[Var]) -> f64 {
        vars.iter().map(|&var| self.trips(var)).product()
    }

    /// Roughly how many different values `vars` take together, over all their blocks.
    pub fn reach(&self, vars: VarSet) -> f64 {
        let all = (0..self.vars.len()).map(|number| Var(number as u8));
        let counted = all.filter(|&var| vars.contains(var) && !self.is_block(var));
        counted.map(|var| self.sizes.estimate(self.extent(var))).product()
    }

    /// Adds `expr`, unless it is there already.
    pub fn add(&mut self, expr: Expr, dtype: DType) -> ExprId {
        let key = (expr, dtype);
        if let Some(&id) = self.shared.get(&key) {
            return id;
        }
        let expr = &key.0;
        let blocks =
            expr.loops().iter().filter_map(|&var| self.window(var)).map(|w| VarSet::of(&[w.block]));
        let inherited = expr.operands().into_iter().map(|operand| self.free(operand));
        let used: VarSet =
            expr.indices().map(|x| self.vars_of(x)).chain(inherited).chain(blocks).collect();
        let id = ExprId(self.exprs.len() as u32);
        self.exprs.push((expr.clone(), dtype, used - VarSet::of(expr.loops())));
        self.shared.insert(key, id);
        id
    }

    pub fn apply(&mut self, op: Elementwise, operands: &[ExprId]) -> ExprId {
        let dtype = op.result(self.dtype(operands[operands.len() - 1]));
        self.add(Expr::Apply(op, operands.into()), dtype)
    }

    /// Adds a fold or a scan, and returns each field of its result.
    pub fn add_stateful(&mut self, expr: Expr) -> State<ExprId> {
        let dtype = self.dtype(expr.operands()[0]);
        let id = self.add(expr, dtype);
        self.fields(id)
    }

    /// Each field of the result of `id`, a fold or a scan.
    pub fn fields(&mut self, id: ExprId) -> State<ExprId> {
        let later = self[id].operands().into_iter().enumerate().skip(1);
        let later =
            later.map(|(field, lifted)| self.add(Expr::Field(id, field), self.dtype(lifted)));
        [id].into_iter().chain(later).collect()
    }

    /// The fold or the scan that `id` is a field of, or else `id` itself.
    pub fn owner(&self, id: ExprId) -> ExprId {
        if let Expr::Field(owner, _) = self[id] { owner } else { id }
    }

    /// A load that stays within `guard`, which is `None` if the load is never in range.
    pub fn load(
        &mut self,
        source: Source,
        address: Index,
        guard: Option<Condition>,
        dtype: DType,
    ) -> ExprId {
        match guard {
            Some(guard) => self.add(Expr::Load { source, address, guard }, dtype),
            None => self.zero(dtype),
        }
    }

    /// Adds `tile`, and returns a [load](Self::load) of each of its values.
    pub fn read_tile(
        &mut self,
        tile: Tile,
        address: &Index,
        guard: Option<Condition>,
    ) -> Vec<ExprId> {
        let dtypes: Vec<DType> = tile.values.iter().map(|&value| self.dtype(value)).collect();
        let tile = self.add(Expr::Tile(tile), dtypes[0]);
        let load = |(number, dtype)| {
            self.load(Source::Tile(tile, number), address.clone(), guard.clone(), dtype)
        };
        dtypes.into_iter().enumerate().map(load).collect()
    }

    pub fn zero(&mut self, dtype: DType) -> ExprId {
        self.add(Expr::Constant(Scalar::from_i64(dtype, 0)), dtype)
    }

    /// `arms[0]` where `condition` holds, which is nowhere if it is `None`.
    pub fn choose(&mut self, condition: Option<Condition>, arms: [ExprId; 2]) -> ExprId {
        match condition {
            None => arms[1],
            Some(bounds) if bounds.is_empty() || arms[0] == arms[1] => arms[0],
            Some(bounds) => self.add(Expr::Select(bounds, arms), self.dtype(arms[0])),
        }
    }

    pub fn dtype(&self, id: ExprId) -> DType {
        self.exprs[id.index()].1
    }

    /// The variables that `id` depends on.
    pub fn free(&self, id: ExprId) -> VarSet {
        self.exprs[id.index()].2
    }

    pub fn expr_count(&self) -> usize {
        self.exprs.len()
    }

    /// The values stored.
    pub fn roots(&self) -> Vec<ExprId> {
        self.stores.iter().map(|store| store.value).collect()
    }

    /// What `roots` lead to by `edges`, in depth-first order with operands first.
    pub fn walk<I: IntoIterator<Item = ExprId, IntoIter: DoubleEndedIterator>>(
        &self,
        roots: &[ExprId],
        mut edges: impl FnMut(ExprId) -> I,
    ) -> Vec<ExprId> {
        let mut seen = vec![false; self.exprs.len()];
        let mut order = Vec::new();
        let mut stack: Vec<(ExprId, bool)> =
            roots.iter().rev().map(|&root| (root, false)).collect();
        while let Some((id, expanded)) = stack.pop() {
            if expanded {
                order.push(id);
            } else if !std::mem::replace(&mut seen[id.index()], true) {
                stack.push((id, true));
                stack.extend(edges(id).into_iter().rev().map(|operand| (operand, false)));
            }
        }
        order
    }

    /// Everything that `roots` depend on.
    pub fn reachable(&self, roots: &[ExprId]) -> Vec<ExprId> {
        self.walk(roots, |id| self[id].operands())
    }

    /// What `roots` depend on, without looking inside folds and tiles.
    pub fn surface(&self, roots: &[ExprId]) -> Vec<ExprId> {
        self.walk(roots, |id| {
            if self[id].loops().is_empty() { self[id].operands() } else { SmallVec::new() }
        })
    }
}

impl Algebra for Nest<'_> {
    type Value = ExprId;

    fn dtype(&self, value: ExprId) -> DType {
        Nest::dtype(self, value)
    }

    fn constant(&mut self, value: Scalar) -> ExprId {
        self.add(Expr::Constant(value), value.dtype())
    }

    fn apply(&mut self, op: Elementwise, operands: &[ExprId]) -> ExprId {
        Nest::apply(self, op, operands)
    }
}

impl std::ops::Index<ExprId> for Nest<'_> {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.exprs[id.index()].0
    }
}

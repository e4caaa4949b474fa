//! A plan: the kernels that compute a graph, and the buffers between them.
//!
//! It holds no extents, offsets, scalars or addresses, only polynomials over the graph's symbols,
//! so it serves every evaluation of the graph whose symbols pass its guards.

mod account;

pub use account::{Account, Reason};

use crate::nest::Buffer;
use crate::size::{Guards, Polynomial};
use crate::target::Function;
use fusile_ir::graph::NodeId;
use fusile_ir::kernel::Kernel;
use fusile_ir::{AxisOrder, Routine};

/// How to compute a graph. `K` is a kernel, in whatever form its holder needs.
pub struct Plan<K = Kernel> {
    /// What the plan assumes of the sizes.
    pub guards: Guards,
    /// The steps, in the order that they run.
    pub steps: Vec<Step<K>>,
}

/// One fused kernel, or one call of a routine.
pub struct Step<K = Kernel> {
    /// The buffers that it is the first to write.
    pub allocates: Vec<Allocation>,
    /// The size in bytes of each [`Buffer::Partial`].
    pub partials: Vec<Polynomial>,
    /// The kernel, and before it any that let threads share a long reduction, a scan or a product's factor.
    pub passes: Vec<Pass<K>>,
    /// What a GPU's libraries do among those.
    pub library_calls: Vec<LibraryCall>,
    /// The CPU's routine to call, if there are no passes. A GPU's operands visit the host for it.
    pub call: Option<Call>,
    /// The nodes that are whole once it has run.
    pub completes: Vec<NodeId>,
    /// The buffers that no later step needs.
    pub releases: Vec<NodeId>,
    /// What it does, for people.
    pub account: Account,
}

/// A routine, and the nodes whose buffers it works on.
pub struct Call {
    /// What to do.
    pub routine: Routine,
    /// What it reads.
    pub operands: Vec<NodeId>,
    /// What it fills. Each may have taken over an operand's buffer.
    pub results: Vec<NodeId>,
}

/// A call to a vendor's library.
pub struct LibraryCall {
    /// How many of its step's passes run before it.
    pub(crate) after: usize,
    /// What to do.
    pub function: Function,
    /// The function's buffers, and then its sizes.
    pub arguments: Vec<Argument>,
}

/// One of the things that a step gives to a GPU.
pub enum Command<'a, K> {
    /// A launch of one of Fusile's kernels.
    Pass(&'a Pass<K>),
    /// A call to a library.
    Library(&'a LibraryCall),
}

impl<K> Step<K> {
    /// Its passes and its calls to libraries, in order.
    pub fn commands(&self) -> impl Iterator<Item = Command<'_, K>> {
        (0..=self.passes.len()).flat_map(move |at| {
            let calls = self.library_calls.iter().filter(move |call| call.after == at);
            calls.map(Command::Library).chain(self.passes.get(at).map(Command::Pass))
        })
    }
}

/// Where a node's buffer comes from.
pub struct Allocation {
    /// The node.
    pub node: NodeId,
    /// Its layout.
    pub order: AxisOrder,
    /// The node whose buffer it takes over, contents and all.
    pub reuses: Option<NodeId>,
}

/// Work that threads share, with nothing to wait for inside it.
pub struct Pass<K = Kernel> {
    /// Does any range of the units.
    pub kernel: K,
    /// What goes in each slot of its argument block.
    pub arguments: Vec<Argument>,
    /// How many independent units of work there are. On a GPU each is a workgroup.
    pub units: Polynomial,
    /// A task runs best when its first unit is a multiple of this.
    pub grain: i64,
    /// The scratch memory that each task needs.
    pub scratch_bytes: Polynomial,

    /// The notable choices in its schedule, for `explain`.
    pub(crate) notes: String,
}

/// The contents of one slot.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// The address of a byte at some offset from the start of a buffer.
    Buffer {
        /// The buffer.
        buffer: Buffer,
        /// The offset, which may lie outside it.
        offset: Polynomial,
    },
    /// One part of one of the graph's scalars.
    Scalar {
        /// The scalar.
        number: usize,
        /// 0 for the real part, and 1 for the imaginary.
        part: usize,
    },
    /// An extent, stride or offset.
    Size(Polynomial),
}

impl<K> Plan<K> {
    /// The same plan, with the kernels that `convert` makes of all its own, in their order.
    pub fn try_map<L, E>(
        self,
        convert: impl FnOnce(Vec<K>) -> Result<Vec<L>, E>,
    ) -> Result<Plan<L>, E> {
        let mut kernels = Vec::new();
        let bare = self.map(|kernel| kernels.push(kernel));
        let mut converted = convert(kernels)?.into_iter();
        Ok(bare.map(|()| converted.next().expect("there is one for each")))
    }

    fn map<L>(self, mut convert: impl FnMut(K) -> L) -> Plan<L> {
        let mut pass = |Pass { kernel, arguments, units, grain, scratch_bytes, notes }| Pass {
            kernel: convert(kernel),
            arguments,
            units,
            grain,
            scratch_bytes,
            notes,
        };
        let step = |step: Step<K>| {
            let Step { allocates, partials, library_calls, call, completes, releases, .. } = step;
            let (passes, account) =
                (step.passes.into_iter().map(&mut pass).collect(), step.account);
            Step { allocates, partials, passes, library_calls, call, completes, releases, account }
        };
        Plan { guards: self.guards, steps: self.steps.into_iter().map(step).collect() }
    }
}

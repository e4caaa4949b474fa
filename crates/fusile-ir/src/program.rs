//! A kernel that a user wrote: one parallel loop, whose body is a structured scalar program.
//!
//! Promotion has happened, as in a [graph](crate::graph). Each value is defined by one statement,
//! and is used only later in that block or in blocks nested there.

use crate::{DType, Elementwise, Reduction, Scalar};
use smallvec::SmallVec;

/// A value's position in [`Program::values`]. Its operands have smaller ones.
pub type ValueId = usize;

/// Something that each launch supplies.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// For error messages.
    pub name: String,
    /// Its dtype.
    pub dtype: DType,
    /// How many axes it has, unless it is a scalar.
    pub rank: Option<usize>,
}

/// What a value is.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// A constant.
    Constant(Scalar),
    /// The scalar parameter with this number.
    Scalar(usize),
    /// The extent of an array parameter along an axis.
    Extent(usize, usize),
    /// The iteration's position along an axis of the parallel loop.
    Index(usize),
    /// A function of other values.
    Apply(Elementwise, SmallVec<[ValueId; 3]>),
    /// The counter of a [`Statement::For`]. It runs from `start` towards `end`, which it never reaches.
    Counter {
        /// Its first value.
        start: ValueId,
        /// Where it stops.
        end: ValueId,
        /// Not 0.
        step: i32,
    },
    /// What the local with this number holds now.
    Local(usize),
    /// The element at the site with this number.
    Load(usize),
}

/// How several stores to one element are merged with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Combine {
    /// The sum; on bools, or.
    Add,
    /// The product; on bools, and.
    Multiply,
    /// The least, or NaN if there is one.
    Min,
    /// The greatest, or NaN if there is one.
    Max,
}

impl Combine {
    /// The same operation, over an axis of `dtype`.
    #[doc(hidden)]
    pub fn reduction(self, dtype: DType) -> Reduction {
        match (self, dtype) {
            (Combine::Max, _) | (Combine::Add, DType::Bool) => Reduction::Max,
            (Combine::Min, _) | (Combine::Multiply, DType::Bool) => Reduction::Min,
            (Combine::Add, _) => Reduction::Sum,
            (Combine::Multiply, _) => Reduction::Prod,
        }
    }

    /// The element that changes no other.
    #[doc(hidden)]
    pub fn identity(self, dtype: DType) -> Scalar {
        self.reduction(dtype).neutral(0, dtype)
    }
}

/// What is done at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The element is read.
    Load,
    /// It is replaced, or merged with a value.
    Store(Option<Combine>),
}

/// A place in the program that reaches an array's element. Sites are numbered as they are written.
#[derive(Clone, Debug)]
pub struct Site {
    /// The array's parameter. All its stores have the same action.
    pub array: usize,
    /// An `Int64` for each axis.
    pub indices: SmallVec<[ValueId; 4]>,
    /// What is done there.
    pub action: Action,
    /// A number for each loop of the body around it, outermost first.
    pub loops: SmallVec<[usize; 2]>,
    /// The condition of each branch around it.
    pub conditions: SmallVec<[ValueId; 2]>,
}

/// One step of an iteration.
#[derive(Clone, Debug)]
pub enum Statement {
    /// Computes a value.
    Define(ValueId),
    /// Makes the local with this number, for the rest of the block, with its first value.
    Declare(usize, ValueId),
    /// Changes a local.
    Set(usize, ValueId),
    /// Stores a value at the site with this number.
    Store(usize, ValueId),
    /// Runs the block if a bool is true.
    If(ValueId, Block),
    /// Runs the block for each value of an [`Expr::Counter`].
    For(ValueId, Block),
    /// Runs `body` for as long as `test` makes `condition` true.
    While {
        /// It only defines values.
        test: Block,
        /// A bool.
        condition: ValueId,
        /// What is repeated.
        body: Block,
    },
}

/// Statements that run in order.
pub type Block = Vec<Statement>;

/// A user's kernel.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Its name, for people.
    pub name: String,
    /// In the order that a launch gives them.
    pub parameters: Vec<Parameter>,
    /// Every value, with its dtype.
    pub values: Vec<(Expr, DType)>,
    /// Every access to an array.
    pub sites: Vec<Site>,
    /// How many locals there are.
    pub locals: usize,
    /// Defines values that follow from the scalars and the shapes alone.
    pub prologue: Block,
    /// The extents of the parallel loop, which the prologue defines.
    pub extents: Vec<ValueId>,
    /// One iteration.
    pub body: Block,
}

impl Program {
    /// The sites that reach `array`, with their numbers.
    pub fn sites_of(&self, array: usize) -> impl Iterator<Item = (usize, &Site)> + Clone {
        self.sites.iter().enumerate().filter(move |(_, site)| site.array == array)
    }

    /// The numbers of the sites that store to `array`.
    pub fn stores_to(&self, array: usize) -> impl Iterator<Item = usize> {
        self.sites_of(array).filter(|(_, site)| site.action != Action::Load).map(|site| site.0)
    }

    /// How `array` is stored to, if it is.
    pub fn stores(&self, array: usize) -> Option<Option<Combine>> {
        self.sites_of(array).find_map(|(_, site)| match site.action {
            Action::Store(combine) => Some(combine),
            Action::Load => None,
        })
    }
}

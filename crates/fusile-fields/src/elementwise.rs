//! Functions of the values at each point, and the rule that decides where that point is.

use crate::field::Kind;
use crate::operand::Given;
use crate::region::{self, WHOLE, Window};
use crate::{Axis, Field, Location, Operand};
use fusile::{Array, DType, Result};
use std::sync::Arc;

type Function = dyn Fn(&[Array]) -> Result<Array> + Send + Sync;

/// A function of its operands' values at each point.
///
/// Along an axis where the operands agree, its result has their location. Elsewhere it has the first
/// one's, and the others are interpolated there before it is applied.
///
/// ```
/// use fusile_fields::{Center, Dimension, Face, Field, Grid, Operation};
///
/// let grid = Grid::rectilinear([(); 3].map(|_| Dimension::periodic(4, 0.0..1.0)))?;
/// let u = Field::new(&grid, [Face, Center, Center], 3.0)?;
/// let v = Field::new(&grid, [Center, Face, Center], 4.0)?;
/// let speed = Operation::new("hypot", |x| x[0].try_hypot(&x[1])).apply([&u, &v])?;
/// assert_eq!(speed.location(), u.location());
/// assert_eq!(speed.values()?.max(..).item::<f64>(), 5.0);
/// # Ok::<(), fusile::Error>(())
/// ```
#[derive(Clone)]
pub struct Operation(Rule);

#[derive(Clone)]
enum Rule {
    Add,
    Multiply,
    Unary(&'static str, fn(&Array) -> Result<Array>),
    Binary(&'static str, fn(&Array, &Array) -> Result<Array>),
    Logical(Logic),
    Custom(Arc<str>, Arc<Function>),
}

/// An operation on truth values, which the others take as 0 and 1.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Logic {
    And,
    Or,
    Not,
    Where,
}

impl Operation {
    /// The sum of two or more terms.
    pub const ADD: Operation = Operation(Rule::Add);
    /// The product of two or more factors.
    pub const MULTIPLY: Operation = Operation(Rule::Multiply);
    /// Whether both operands are true.
    pub const AND: Operation = Operation(Rule::Logical(Logic::And));
    /// Whether either is.
    pub const OR: Operation = Operation(Rule::Logical(Logic::Or));
    /// Whether the only operand is false.
    pub const NOT: Operation = Operation(Rule::Logical(Logic::Not));
    /// The second operand where the first is true, and the third elsewhere.
    pub const WHERE: Operation = Operation(Rule::Logical(Logic::Where));

    /// `function` of arrays that broadcast against each other. It must act on each point alone.
    /// The `name` appears in errors.
    pub fn new(
        name: &str,
        function: impl Fn(&[Array]) -> Result<Array> + Send + Sync + 'static,
    ) -> Operation {
        Operation(Rule::Custom(name.into(), Arc::new(function)))
    }

    /// The expression that applies it to `operands`, of which at least one is a field.
    pub fn apply(&self, operands: impl IntoIterator<Item = impl Into<Operand>>) -> Result<Field> {
        self.apply_at(operands.into_iter().map(Into::into).collect(), [Location::Reduced; 3])
    }

    pub(crate) const fn unary(
        name: &'static str,
        function: fn(&Array) -> Result<Array>,
    ) -> Operation {
        Operation(Rule::Unary(name, function))
    }

    pub(crate) const fn binary(
        name: &'static str,
        function: fn(&Array, &Array) -> Result<Array>,
    ) -> Operation {
        Operation(Rule::Binary(name, function))
    }

    pub(crate) fn logic(&self) -> Option<Logic> {
        if let Rule::Logical(logic) = self.0 { Some(logic) } else { None }
    }

    /// Applies it with `requested` to settle where the operands disagree, and the location of any
    /// but two operands. Along a reduced axis nothing is requested.
    pub(crate) fn apply_at(
        &self,
        operands: Vec<Operand>,
        requested: [Location; 3],
    ) -> Result<Field> {
        let (name, fields) = (self.name(), || operands.iter().filter_map(Operand::field));
        let Some(first) = fields().next().cloned() else {
            fail!(Type, "{name}: needs a field among its operands");
        };
        let count = match self.logic() {
            Some(Logic::Not) => 1,
            Some(Logic::And | Logic::Or) => 2,
            Some(Logic::Where) => 3,
            None => operands.len(),
        };
        if operands.len() != count {
            fail!(Type, "{name}: takes {count} operands, not {}", operands.len());
        }
        fields().try_for_each(|field| field.check_grid(name, first.grid()))?;
        let location = Axis::ALL.map(|axis| {
            let mut given =
                fields().map(|field| field.location()[axis]).filter(|&x| x != Location::Reduced);
            let leading = given.next().unwrap_or(Location::Reduced);
            let stays = operands.len() <= 2 && given.all(|other| other == leading);
            if stays || leading == Location::Reduced {
                leading
            } else {
                requested[axis].or(leading)
            }
        });
        let chains = self.chains_after(&operands[0]);
        let bring = |operand: Operand| {
            operand.place(first.grid(), location, &first.0.window)?.toward(location)
        };
        let operands = operands.into_iter().map(bring).collect::<Result<Vec<_>>>()?;
        let (window, is_unary) = (common_window(name, &operands)?, operands.len() == 1);
        let kind = Kind::Apply { operation: self.clone(), chains };
        let result = Field::node(kind, first.grid(), location, window, operands);
        if is_unary { result.toward(requested) } else { Ok(result) }
    }

    /// Whether both are sums, or both products.
    pub(crate) fn continues(&self, other: &Operation) -> bool {
        matches!((&self.0, &other.0), (Rule::Add, Rule::Add) | (Rule::Multiply, Rule::Multiply))
    }

    /// A chain that starts with a number stays a nest of pairs.
    fn chains_after(&self, left: &Operand) -> bool {
        match &left.0 {
            Given::Field(field) => match &field.0.kind {
                Kind::Apply { operation, chains } if self.continues(operation) => *chains,
                _ => self.continues(self),
            },
            _ => false,
        }
    }

    pub(crate) fn name(&self) -> &str {
        match &self.0 {
            Rule::Add => "add",
            Rule::Multiply => "multiply",
            Rule::Unary(name, _) | Rule::Binary(name, _) => name,
            Rule::Logical(logic) => ["and", "or", "not", "where"][*logic as usize],
            Rule::Custom(name, _) => name,
        }
    }

    pub(crate) fn evaluate(
        &self,
        field: &Field,
        region: &region::Region,
        values: &[Array],
    ) -> Result<Array> {
        let dtype = field.grid().dtype();
        let real = |x: &Array| if x.dtype() == DType::Bool { x.astype(dtype) } else { x.clone() };
        let mut rest = values[1..].iter().map(real);
        match &self.0 {
            Rule::Add => rest.try_fold(real(&values[0]), |sum, term| sum.try_add(term)),
            Rule::Multiply => rest.try_fold(real(&values[0]), |product, x| product.try_mul(x)),
            Rule::Unary(_, function) => function(&real(&values[0])),
            Rule::Binary(_, function) => function(&real(&values[0]), &real(&values[1])),
            Rule::Logical(Logic::And) => values[0].try_logical_and(&values[1]),
            Rule::Logical(Logic::Or) => values[0].try_logical_or(&values[1]),
            Rule::Logical(Logic::Not) => Ok(values[0].logical_not()),
            Rule::Logical(Logic::Where) => fusile::try_where(&values[0], &values[1], &values[2]),
            Rule::Custom(_, function) => field.fit(&function(values)?, region),
        }
    }
}

impl Field {
    /// `operand` at its own points.
    pub(crate) fn bring(&self, operand: Operand) -> Result<Field> {
        let field = operand.place(self.grid(), self.location(), &self.0.window)?;
        field.check_grid("operand", self.grid())?;
        field.check_not_reduced(self.location())?;
        field.toward(self.location())
    }
}

/// The points that all of `fields` have.
pub(crate) fn common_window(operation: &str, fields: &[Field]) -> Result<Window> {
    let mut common = WHOLE;
    for axis in Axis::ALL {
        for span in fields.iter().filter_map(|field| field.0.window[axis].as_ref()) {
            let so_far = common[axis].as_ref().unwrap_or(span);
            let shared = region::overlap(so_far, span);
            if shared.is_empty() {
                fail!(
                    Index,
                    "{operation}: the windows {so_far:?} and {span:?} along {axis} do not meet"
                );
            }
            common[axis] = Some(shared);
        }
    }
    Ok(common)
}

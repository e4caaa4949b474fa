//! Rebuilds an expression for another location.

use crate::field::Kind;
use crate::{Field, Location, Operand};
use fusile::Result;
use rustc_hash::FxHashMap;

impl Field {
    /// This expression, computed at `location`.
    ///
    /// Where two operands disagree, they now meet at `location`. Derivatives, functions of one
    /// operand, and each term of a chain such as `a * b * c` are interpolated there. A derivative's
    /// own argument is left alone, and so is the result from then on.
    ///
    /// So `(u * v).at(..)` averages and then multiplies, and `(u * u).at(..)` squares and then
    /// averages. To move only the finished result, [interpolate](Self::interpolate).
    pub fn at(&self, location: [Location; 3]) -> Result<Field> {
        let mut rebuilt: FxHashMap<u64, Operand> = FxHashMap::default();
        for field in self.walk(Field::terms) {
            let operand = match &field.0.kind {
                Kind::Apply { operation, .. } => {
                    let terms = field.terms().into_iter().map(|term| rebuilt[&term.0.id].clone());
                    operation.apply_at(terms.collect(), location)?.into()
                }
                Kind::Difference { .. } => field.toward(location)?.into(),
                Kind::Sampled { formula, is_pinned: false } => formula.clone().into(),
                _ => field.into(),
            };
            rebuilt.insert(field.0.id, operand);
        }
        let root = rebuilt.remove(&self.0.id).expect("the walk includes its start");
        root.place(self.grid(), location, &self.0.window)?.interpolate(location)
    }

    /// The operands that move with it, as they were written, with a chain's all in one list.
    fn terms(&self) -> Vec<&Field> {
        let Kind::Apply { operation, chains } = &self.0.kind else { return Vec::new() };
        let (mut terms, mut link) = (Vec::new(), self);
        loop {
            terms.extend(link.0.operands[1..].iter().rev().map(Field::as_written));
            link = link.0.operands[0].as_written();
            match &link.0.kind {
                Kind::Apply { operation: inner, .. } if *chains && operation.continues(inner) => {}
                _ => return terms.into_iter().chain([link]).rev().collect(),
            }
        }
    }

    fn as_written(&self) -> &Field {
        match self.0.kind {
            Kind::Interpolate { is_pinned: false } => self.0.operands[0].as_written(),
            _ => self,
        }
    }
}

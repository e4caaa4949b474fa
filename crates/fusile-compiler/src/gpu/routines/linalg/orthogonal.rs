//! QR factors by Householder's reflections `I - τ v vᴴ`, with LAPACK's signs and storage.
//!
//! A panel's reflections are applied together, as two products and a substitution with `Vᴴ V` (the UT
//! transform of Joffrain et al., 2006).

use super::block::{Block, Range};
use super::crew::{crews, panels};
use super::entry::Entry;
use super::triangular::{Diagonal, substitute, substitute_backward};
use crate::gpu::routines::code::Val;
use crate::gpu::routines::passes::Passes;
use crate::size::Size;
use fusile_ir::Elementwise::{Copysign, Maximum, Sqrt};

/// `geqrf`: leaves `R` in `a` with each `v` below it, and each `τ` in `scales`.
pub fn qr(passes: &mut Passes, a: Block, scales: Block) {
    let ([m, n], mut reflector) = (a.shape, None);
    for panel in panels(passes, scales.shape[0]) {
        factor_panel(passes, a, scales, panel);
        let rest = a.part([panel[0], m], [panel[1], n]);
        if !rest.is_empty() {
            let reflector = reflector.get_or_insert_with(|| Reflector::new(passes, a, scales, n));
            reflector.apply(passes, panel, rest, true);
        }
    }
}

/// `orgqr`: makes `q` the first columns of `Q`, given what [`qr`] leaves.
pub fn basis(passes: &mut Passes, q: Block, packed: Block, scales: Block) {
    q.set_identity(passes);
    let ([m, columns], reflector) = (q.shape, Reflector::new(passes, packed, scales, q.shape[1]));
    for panel in panels(passes, scales.shape[0]).into_iter().rev() {
        reflector.apply(passes, panel, q.part([panel[0], m], [panel[0], columns]), false);
    }
}

fn sum<'a>(a: &[Val<'a>], b: &[Val<'a>]) -> Vec<Val<'a>> {
    a.iter().zip(b).map(|(&a, &b)| a + b).collect()
}

fn greatest<'a>(a: &[Val<'a>], b: &[Val<'a>]) -> Vec<Val<'a>> {
    Entry::apply(Maximum, &[a[0], b[0]].map(Entry::real)).parts()
}

fn factor_panel(passes: &mut Passes, a: Block, scales: Block, panel: Range) {
    crews(passes, "reflect in a panel", a, |crew, matrix| {
        let (code, scales) = (crew.code, scales.of_matrix(crew.code, crew.number));
        let [first, end, m] = [panel[0], panel[1], a.shape[0]].map(|size| code.size(size));
        let zero = Entry::constant(code, a.dtype, 0.0);
        code.for_each([first, end], 1, |j| {
            let (head, tail) = (matrix.get([j, j]), [j + 1, m]);
            // The squares are scaled, so that they neither overflow nor vanish.
            let largest =
                crew.reduce(tail, &[zero.re], |i| vec![matrix.get([i, j]).extent()], greatest)[0];
            let scale = greatest(&[largest], &[head.extent()])[0];
            let square = |entry| Entry::over(entry, scale).squared_magnitude();
            let squares =
                crew.reduce(tail, &[zero.re], |i| vec![square(matrix.get([i, j]))], sum)[0];
            let norm = Entry::real(Entry::real(squares + square(head)).map(Sqrt).re * scale);
            let is_done = largest.eq(0.0) & (head - head.like(head.re)).is_zero();
            let signed = -Entry::apply(Copysign, &[norm, Entry::real(head.re)]).re;
            let image = head.like(signed).unless(is_done, head);
            let tau = (image - head).over(image.re).only_if(!is_done);
            crew.share(tail, |i| {
                matrix.set([i, j], (matrix.get([i, j]) / (head - image)).only_if(!is_done))
            });
            crew.lead(|| {
                matrix.set([j, j], image);
                scales.set([j, code.index(0)], tau);
            });

            code.for_each([j + 1, end], 1, |k| {
                let (top, term) = (matrix.get([j, k]), |i| {
                    (matrix.get([i, j]).conjugate() * matrix.get([i, k])).parts()
                });
                let weight = tau.conjugate()
                    * (top + Entry::from_parts(&crew.reduce(tail, &zero.parts(), term, sum)));
                crew.lead(|| matrix.set([j, k], top - weight));
                crew.share(tail, |i| {
                    matrix.set([i, k], matrix.get([i, k]) - weight * matrix.get([i, j]))
                });
            });
            crew.meet();
        });
    });
}

/// The reflections, and the room to apply a panel of them.
struct Reflector<'s> {
    packed: Block<'s>,
    scales: Block<'s>,
    /// For `V`, for `Vᴴ V`, and for `Vᴴ` times what is reflected.
    rooms: [Block<'s>; 3],
}

impl<'s> Reflector<'s> {
    /// One for matrices of up to so many `columns`.
    fn new(
        passes: &mut Passes,
        packed: Block<'s>,
        scales: Block<'s>,
        columns: Size,
    ) -> Reflector<'s> {
        let width = panels(passes, scales.shape[0])[0][1];
        let shapes = [[packed.shape[0], width], [width, width], [width, columns]];
        Reflector {
            packed,
            scales,
            rooms: shapes.map(|shape| packed.scratch(passes, packed.dtype, shape)),
        }
    }

    /// Multiplies `target`, whose first row is that of `panel`, by the panel's part of `Q` or of its adjoint.
    fn apply(&self, passes: &mut Passes, panel: Range, target: Block, is_adjoint: bool) {
        let packed = self.packed.part([panel[0], self.packed.shape[0]], panel);
        let [rows, width, columns] =
            [packed.shape[0], packed.shape[1], target.shape[1]].map(|x| [Size::ZERO, x]);
        let [v, gram, weights] = self.rooms;
        let (v, gram, weights) =
            (v.part(rows, width), gram.part(width, width), weights.part(width, columns));
        v.fill(passes, "unpack reflections", |code, number, [i, j]| {
            let below = packed.of_matrix(code, number).get([i, j]).only_if(i.gt(j));
            below.unless(i.eq(j), Entry::constant(code, v.dtype, 1.0))
        });
        gram.set_product(passes, [v.adjoint(), v]);
        weights.set_product(passes, [v.adjoint(), target]);
        match (is_adjoint, self.scales.rows(panel)) {
            (true, scales) => {
                substitute(passes, gram, Diagonal::Scales(scales.conjugate()), weights)
            }
            (false, scales) => substitute_backward(passes, gram, Diagonal::Scales(scales), weights),
        }
        target.subtract_product(passes, [v, weights]);
    }
}

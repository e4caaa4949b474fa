//! What an array shows of its base, and how to read and write through that.

use crate::{DType, Result};
use fusile_ir::{AxisOrder, Elementwise, Scalar, Strides, View, Window};
use fusile_runtime::Lazy;

/// What is shown of each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Whole,
    Conjugate,
    Real,
    Imaginary,
    NegatedImaginary,
    /// The imaginary part of a real number.
    Zero,
}

/// Any nesting of views: which elements of a base are shown, and which part of each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lens {
    pub(crate) view: View,
    pub(crate) part: Part,
    base_dtype: DType,
    /// A broadcast is among the views, so an element may be shown more than once.
    pub(crate) broadcast: bool,
}

impl Lens {
    /// All of `base`.
    #[inline]
    pub fn whole(base: &Lazy) -> Lens {
        let view = View::whole(base.shape());
        Lens { view, part: Part::Whole, base_dtype: base.dtype(), broadcast: false }
    }

    /// What `view` selects of a base. It `repeats` if it may show an element more than once.
    pub fn through(base_dtype: DType, view: View, repeats: bool) -> Lens {
        Lens { view, part: Part::Whole, base_dtype, broadcast: repeats }
    }

    /// The same part of the elements that `view` selects.
    #[inline]
    pub(crate) fn showing(&self, view: View) -> Lens {
        Lens { view, ..*self }
    }

    /// Whether it shows its base as it is, to read and to write.
    #[inline]
    pub fn is_whole(&self) -> bool {
        self.view.is_whole() && self.part == Part::Whole && !self.broadcast
    }

    /// Which elements it shows.
    #[inline]
    pub fn view(&self) -> &View {
        &self.view
    }

    /// The shape that it shows.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.view.shape()
    }

    /// The dtype that it shows.
    #[inline]
    pub fn dtype(&self) -> DType {
        match self.part {
            Part::Whole | Part::Conjugate => self.base_dtype,
            _ => self.base_dtype.real(),
        }
    }

    /// Where its first element lies and its strides, in its own elements, over a base that lies in
    /// `order`. There are none if it changes the elements, or if strides cannot describe it.
    pub fn strides_over(&self, order: &AxisOrder) -> Option<(usize, Strides)> {
        let (parts, part) = match self.part {
            Part::Whole => (1, 0),
            Part::Real => (2, 0),
            Part::Imaginary => (2, 1),
            Part::Conjugate | Part::NegatedImaginary | Part::Zero => return None,
        };
        let (offset, strides) = self.view.strides_over(&order.strides(self.view.base_shape()))?;
        let first = if self.shape().contains(&0) { 0 } else { offset * parts + part };
        Some((first as usize, strides.iter().map(|stride| stride * parts).collect()))
    }

    /// The dtype of its base.
    pub fn base_dtype(&self) -> DType {
        self.base_dtype
    }

    /// Whether it may show an element more than once.
    pub fn repeats(&self) -> bool {
        self.broadcast
    }

    /// Conjugates each element.
    pub fn conj(self) -> Lens {
        match self.part {
            Part::Whole if self.base_dtype.is_complex() => Lens { part: Part::Conjugate, ..self },
            Part::Conjugate => Lens { part: Part::Whole, ..self },
            _ => self,
        }
    }

    /// Keeps the real part of each element.
    pub fn real(self) -> Lens {
        if self.dtype().is_complex() { Lens { part: Part::Real, ..self } } else { self }
    }

    /// Keeps the imaginary part of each element.
    pub fn imag(self) -> Lens {
        let part = match self.part {
            _ if !self.dtype().is_complex() => Part::Zero,
            Part::Conjugate => Part::NegatedImaginary,
            _ => Part::Imaginary,
        };
        Lens { part, ..self }
    }

    /// What it shows of `base`.
    #[inline]
    pub fn read(&self, base: &Lazy) -> Lazy {
        self.read_through(&self.view, base)
    }

    /// Its view, if it shows elements as they are.
    #[inline]
    pub fn plain_view(&self) -> Option<&View> {
        (self.part == Part::Whole).then_some(&self.view)
    }

    /// Its view as a window, if it shows elements as they are, each once.
    #[inline]
    pub fn window(&self) -> Option<Window> {
        self.plain_view().filter(|_| !self.broadcast)?.window()
    }

    /// What it shows of `base`, broadcast to `shape` unless it has no axes.
    #[inline]
    pub(crate) fn read_broadcast(&self, base: &Lazy, shape: &[usize]) -> Lazy {
        if self.shape().is_empty() || self.shape() == shape {
            return self.read(base);
        }
        self.read_through(&self.view.clone().broadcast(shape), base)
    }

    fn read_through(&self, view: &View, base: &Lazy) -> Lazy {
        use Elementwise::{Conj, Imag, Negative, Real};
        let steps: &[Elementwise] = match self.part {
            Part::Whole => &[],
            Part::Conjugate => &[Conj],
            Part::Real => &[Real],
            Part::Imaginary => &[Imag],
            Part::NegatedImaginary => &[Imag, Negative],
            Part::Zero => {
                let zero = Lazy::scalar(Scalar::from_i64(self.dtype(), 0));
                return zero.view(&View::whole(&[]).broadcast(view.shape())).beside(base);
            }
        };
        steps.iter().fold(base.view(view), |value, &step| Lazy::elementwise(step, &[&value]))
    }

    pub(crate) fn check_writable(&self, operation: &str) -> Result<()> {
        if self.broadcast {
            fail!(Value, "{operation}: cannot write through a broadcast. Write to a copy of it.");
        }
        if self.part == Part::Zero {
            let dtype = self.dtype();
            fail!(Value, "{operation}: a {dtype} array has no imaginary part to write to");
        }
        Ok(())
    }

    /// Makes it show `value`, which has its dtype and either its shape or no axes.
    pub(crate) fn write(&self, operation: &str, base: &mut Lazy, value: Lazy) -> Result<()> {
        use Elementwise::{Complex, Conj, Imag, Negative, Real};
        self.check_writable(operation)?;
        crate::device::common(operation, [&*base, &value])?;
        value.isolate_from(base)?;
        let old = |part| Lazy::elementwise(part, &[&base.view(&self.view)]);
        let elements = match self.part {
            Part::Whole => value,
            Part::Conjugate => Lazy::elementwise(Conj, &[&value]),
            Part::Real => Lazy::elementwise(Complex, &[&value, &old(Imag)]),
            Part::Imaginary => Lazy::elementwise(Complex, &[&old(Real), &value]),
            Part::NegatedImaginary => {
                Lazy::elementwise(Complex, &[&old(Real), &Lazy::elementwise(Negative, &[&value])])
            }
            Part::Zero => unreachable!("it is not writable"),
        };
        base.assign(&self.view, &elements);
        Ok(())
    }
}

//! An operand of a small step: a window on memory that the host has.

use crate::interpret::{Line, Strided, Track};
use crate::node::{Dense, Node};
use fusile_ir::{DType, Scalar, Window, in_bytes};
use fusile_loops::Block;

/// Computed elements, to read. It is three words, so it travels in registers.
#[derive(Clone, Copy)]
pub struct Pane<'a> {
    /// The first element.
    start: *mut u8,
    window: &'a Window,
    dtype: DType,
    /// Whether it belongs to the CPU, and not to wherever it is needed.
    pub(crate) is_on_cpu: bool,
    pub(crate) is_cut_by_sharing: bool,
}

/// Computed elements that nothing else can see, to write.
pub struct PaneMut<'a>(pub(super) Pane<'a>);

/// A scalar as it lies in memory.
#[derive(Clone, Copy)]
pub struct Element([u64; 2], DType);

impl Element {
    /// What stands where there is none.
    pub const NONE: Element = Element([0; 2], DType::Bool);

    /// The element that `value` is.
    #[inline(always)]
    pub fn of(value: Scalar) -> Element {
        Element(value.words(), value.dtype())
    }

    /// It as an operand with no axes.
    #[inline(always)]
    pub fn pane(&self) -> Pane<'_> {
        Pane::over(self.0.as_ptr().cast_mut().cast(), &Window::POINT, self.1)
    }
}

impl<'a> PaneMut<'a> {
    /// What `window` shows of row-major `bytes`, unless that is nothing.
    #[inline(always)]
    pub(crate) fn of(bytes: &'a mut [u8], window: &'a Window, dtype: DType) -> Option<PaneMut<'a>> {
        Pane::within(bytes, window, dtype).map(PaneMut)
    }
}

impl<'a> Pane<'a> {
    #[inline(always)]
    fn over(start: *mut u8, window: &'a Window, dtype: DType) -> Pane<'a> {
        Pane { start, window, dtype, is_on_cpu: false, is_cut_by_sharing: false }
    }

    #[inline(always)]
    fn within(bytes: *mut [u8], window: &'a Window, dtype: DType) -> Option<Pane<'a>> {
        assert!(window.base_count() * dtype.size() == bytes.len(), "the window is another array's");
        let start = bytes.cast::<u8>().wrapping_offset(window.offset() * dtype.size() as isize);
        (window.count() > 0).then(|| Pane::over(start, window, dtype))
    }

    /// What `window` shows of `node`, if that is something, and the host has it in row-major order.
    #[inline(always)]
    pub(crate) fn of(node: &'a Node, window: &'a Window) -> Option<Pane<'a>> {
        let Dense { memory, order } = node.host_buffer()?;
        // Another library's bools need not be 0 or 1.
        if !order.is_row_major() || memory.is_foreign() && node.dtype == DType::Bool {
            return None;
        }
        let pane = Pane::within(memory.raw().as_ptr(), window, node.dtype)?;
        Some(Pane {
            is_on_cpu: node.home.is_cpu()?,
            is_cut_by_sharing: node.is_cut_by_sharing(),
            ..pane
        })
    }

    /// The dtype of its elements.
    #[inline(always)]
    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// The extent of each axis. None is 0.
    #[inline(always)]
    pub fn shape(self) -> &'a [usize] {
        self.window.shape()
    }

    #[inline(always)]
    pub(crate) fn window(self) -> &'a Window {
        self.window
    }

    /// Its element at `index`, which is in range. Along the axes that this lacks, it is the first.
    #[inline(always)]
    pub(super) fn at(self, index: &[usize]) -> Scalar {
        let steps =
            index.iter().zip(self.window.strides()).map(|(&at, stride)| at as isize * stride);
        let (offset, size) = (steps.sum::<isize>(), self.dtype.size());
        // SAFETY: a window's elements lie within its base.
        Scalar::read(self.dtype, unsafe {
            std::slice::from_raw_parts(self.start.offset(offset * size as isize), size)
        })
    }

    /// Its elements, if they are evenly spaced. One element serves for a line of any length.
    #[inline(always)]
    pub(super) fn line(self) -> Option<Line> {
        let size = self.dtype.size();
        Some(Line { start: self.start, step: self.window.step()? * size as isize, size })
    }

    /// The line of the elements that it broadcasts to in `whole`, if they are evenly spaced.
    #[inline(always)]
    pub(super) fn line_across(self, whole: &Window) -> Option<Line> {
        let is_spread = self.window.count() == 1 && self.shape().len() <= whole.shape().len();
        self.line().filter(|_| is_spread || self.window.is_shaped_like(whole))
    }

    /// Its elements' bytes, if they are contiguous.
    #[inline(always)]
    pub(super) fn bytes(self) -> Option<&'a [u8]> {
        let (count, is_dense) = (self.window.count(), self.window.step() == Some(1));
        // SAFETY: a window's elements lie within its base.
        (is_dense || count == 1)
            .then(|| unsafe { std::slice::from_raw_parts(self.start, count * self.dtype.size()) })
    }

    /// Its rows, if it has one or two axes and goes along them first.
    #[inline(always)]
    pub(super) fn rows(self) -> Option<Block> {
        let (size, start) = (self.dtype.size() as isize, self.start);
        match *self.window.strides() {
            [step] => Some(Block { start, step: step * size, pitch: 0 }),
            [pitch, step] if pitch == 0 || pitch.abs() > step.abs() => {
                Some(Block { start, step: step * size, pitch: pitch * size })
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn track(self) -> Track<'a> {
        Track { start: self.start, size: self.dtype.size(), strides: self.window.strides() }
    }

    #[inline(always)]
    pub(super) fn strided(self) -> Strided {
        let strides = in_bytes(self.window.strides(), self.dtype.size());
        Strided { dtype: self.dtype, start: self.start, strides }
    }
}

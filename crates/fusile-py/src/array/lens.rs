//! What an array shows of its slot, in whichever form has been needed so far.

use fusile::DType;
use fusile::internal::{Lens, Window};
use std::cell::OnceCell;

/// Small steps use a window, and all else a lens. Either is made from the other when it is first asked for,
/// so a slice that only ever meets small steps allocates nothing.
pub struct LazyLens {
    dtype: DType,
    window: OnceCell<Option<Window>>,
    lens: OnceCell<Lens>,
}

// SAFETY: only attached threads reach it, and they take turns.
unsafe impl Sync for LazyLens {}

impl LazyLens {
    #[inline]
    pub fn new(lens: Lens) -> LazyLens {
        LazyLens { dtype: lens.dtype(), window: OnceCell::new(), lens: lens.into() }
    }

    /// What `window` shows of a row-major base of `dtype`.
    #[inline(always)]
    pub fn through(window: Window, dtype: DType) -> LazyLens {
        LazyLens { dtype, window: Some(window).into(), lens: OnceCell::new() }
    }

    #[inline(always)]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        match self.window.get() {
            Some(Some(window)) => window.shape(),
            _ => Lens::shape(self),
        }
    }

    /// Its window, if it can have one and its base `is_row_major`.
    #[inline(always)]
    pub fn window_if(&self, is_row_major: impl FnOnce() -> bool) -> Option<&Window> {
        self.window.get_or_init(|| is_row_major().then(|| Lens::window(self))?).as_ref()
    }
}

impl std::ops::Deref for LazyLens {
    type Target = Lens;

    #[inline]
    fn deref(&self) -> &Lens {
        self.lens.get_or_init(|| {
            let window =
                self.window.get().and_then(Option::as_ref).expect("it has one or the other");
            Lens::through(self.dtype, window.view(), false)
        })
    }
}

//! Metal 3, on Apple's own GPUs.

#[cfg(target_os = "macos")]
mod device;
#[cfg(target_os = "macos")]
mod memory;
#[cfg(target_os = "macos")]
mod queue;

#[cfg(target_os = "macos")]
type Object<Protocol> = objc2::rc::Retained<objc2::runtime::ProtocolObject<Protocol>>;

#[cfg(not(target_os = "macos"))]
mod device {
    use crate::Error;
    use crate::gpu::backend::Backend;

    fn absent() -> Error {
        Error::Device("Metal exists only on macOS".into())
    }

    /// How many devices there are. An error says why there is none.
    pub fn count() -> Result<usize, Error> {
        Err(absent())
    }

    /// Opens a device.
    pub fn open(_index: usize) -> Result<Box<dyn Backend>, Error> {
        Err(absent())
    }
}

pub use device::{count, open};

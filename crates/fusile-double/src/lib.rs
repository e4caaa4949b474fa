//! A test double of CUDA's and HIP's libraries, which Fusile loads through `FUSILE_CUDA` and
//! `FUSILE_HIP`, and of their [maths libraries](libraries).
//!
//! It checks each image as the vendor's tools would, and runs the optimised LLVM module that the image
//! was made from, which it finds in `FUSILE_DUMP_DIR`. So it tests the printer, LLVM's middle end, argument
//! packing, grids and the runtime, but not LLVM's code generators.
//!
//! It is as unhelpful as a driver may be: no command runs until the host waits for it. What a driver
//! would refuse is an error, and what would be undefined behaviour ends the process.

#[macro_use]
mod calls;
mod card;
mod cuda;
mod faults;
mod hip;
mod image;
mod intrinsics;
mod kernel;
mod libraries;
mod matrix;
mod process;
mod retarget;
mod script;
mod streams;
pub mod workgroup;

use std::ffi::c_int;

/// A failure, by the number that both vendors give it.
type Failure = c_int;

const INVALID_VALUE: Failure = 1;
const OUT_OF_MEMORY: Failure = 2;
const INVALID_DEVICE: Failure = 101;
const INVALID_IMAGE: Failure = 200;
const INVALID_CONTEXT: Failure = 201;
const INVALID_HANDLE: Failure = 400;
const NOT_FOUND: Failure = 500;
const NOT_READY: Failure = 600;
const ILLEGAL_ADDRESS: Failure = 700;

fn require(condition: bool, failure: Failure) -> Result<(), Failure> {
    if condition { Ok(()) } else { Err(failure) }
}

/// Ends the process, since no error would be sure to fail a test.
fn misuse(what: &str) -> ! {
    eprintln!("the driver's double found: {what}");
    std::process::abort()
}

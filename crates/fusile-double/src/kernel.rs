//! A module's one kernel, compiled for the host.

use crate::card::Model;
use crate::intrinsics::Thread;
use crate::matrix::{self, Copies};
use crate::retarget::{MOST_DYNAMIC, retarget};
use crate::{faults, image, workgroup};
use fusile_compiler::Vendor;
use fusile_runtime::gpu::vendor::dumped_module;
use fusile_runtime::testing::{Code, compile_text};
use std::ffi::c_void;

/// The most that the drivers are sure to pass.
const MOST_PARAMETER_BYTES: usize = 4096;

pub struct Kernel {
    code: Code,
    pub parameters: usize,
    /// How many a workgroup has, as the module declares.
    pub threads: u32,
    /// The dynamic shared memory that a launch may ask for.
    pub most_dynamic: u32,
    width: usize,
    meets: bool,
}

impl Kernel {
    /// # Safety
    /// `image` is a whole one, of the kind that `model` takes.
    pub unsafe fn load(image: *const c_void, model: &Model) -> Result<Kernel, String> {
        let (check, vendor, convention, bound, width): (unsafe fn(_, _) -> _, _, _, _, _) =
            match model.vendor {
                Vendor::Nvidia => (image::ptx, "nvvm", "ptx_kernel", "nvvm.maxntid", 32),
                Vendor::Amd => (
                    image::code_object,
                    "amdgcn",
                    "amdgpu_kernel",
                    "amdgpu-flat-work-group-size",
                    64,
                ),
            };
        // SAFETY: by the contract above.
        let image = unsafe { check(image, model.chip) }?;
        let module = dumped_module(image).ok_or("its module is not in FUSILE_DUMP_DIR")?;
        let threads = module.split_once(&format!("\"{bound}\"=\""));
        let threads = threads.and_then(|(_, rest)| rest.split([',', '"']).next()?.parse().ok());

        let module = retarget(&module, vendor, convention)?;
        if 8 * module.parameters.len() > MOST_PARAMETER_BYTES {
            return Err("it has too many parameters".into());
        }
        Ok(Kernel {
            code: compile_text(|name| faults::miscompiled(module.with_entry(name)))
                .map_err(|error| error.to_string())?,
            parameters: module.parameters.len(),
            threads: threads.ok_or("it does not bound its workgroups")?,
            most_dynamic: 48 << 10,
            width,
            meets: module.meets,
        })
    }

    /// Runs the workgroups backwards, since a GPU promises no order.
    ///
    /// # Safety
    /// `words` suit the kernel, and nothing else is running it.
    pub unsafe fn run(&self, [columns, rows]: [u32; 2], dynamic: usize, words: &[u64]) {
        let (entry, words) = (self.code.entry, words.as_ptr());
        let mut start = std::ptr::null::<u8>();
        let shared = (&raw mut start).expose_provenance();
        for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |x| (row, x))).rev() {
            let run = move |number, fibre: Option<&workgroup::Fibre>| {
                let mut thread =
                    Thread { fibre, number, column, row, columns, copies: Copies::new() };
                // SAFETY: by the contract above.
                unsafe { entry(words, (&raw mut thread).cast(), shared as _, 0) }
            };
            if self.meets {
                let shape = [self.threads as usize, self.width];
                // SAFETY: the intrinsics bring what their meetings take.
                let hold = |requests: &_| unsafe { matrix::hold(requests) };
                workgroup::run(shape, move |number, fibre| run(number, Some(fibre)), &hold);
            } else {
                (0..self.threads).rev().for_each(|number| run(number, None));
            }
        }
        // SAFETY: the kernel has left the address of its whole array, if it has one.
        let spare = |start| unsafe { &std::slice::from_raw_parts(start, MOST_DYNAMIC)[dynamic..] };
        if !start.is_null() && spare(start).iter().any(|&byte| byte != 0) {
            crate::misuse("a kernel writes past the dynamic shared memory of its launch");
        }
    }
}

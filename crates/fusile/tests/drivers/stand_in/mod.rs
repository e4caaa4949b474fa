//! A backend that compiles emitted MSL as C++, against a stand-in for Metal's library, and runs it.

use fusile_compiler::{Gpu, Target, msl};
use fusile_double::workgroup::{self, Fibre};
use fusile_ir::kernel::Kernel;
use fusile_runtime::Error;
use fusile_runtime::gpu::backend::{Arguments, Backend, Resource, Slot};
use libloading::Library;
use std::process::Command;
use std::sync::{Arc, Mutex};

/// As the header defines it.
type Entry = unsafe extern "C" fn(&Fibre, *const u64, &[u32; 6]);

const WIDTH: u32 = 32;

/// Undefined behaviour that the emitter must avoid traps.
const FLAGS: &str = "-std=c++17 -shared -fPIC -pipe -w -fsigned-char -ffp-contract=off \
    -fsanitize=signed-integer-overflow,shift,integer-divide-by-zero,alignment,bounds \
    -fsanitize-undefined-trap-on-error";

/// How many kernels a backend has compiled, and how many it has launched.
pub type Work = Arc<Mutex<[u64; 2]>>;

pub struct StandIn {
    gpu: Gpu,
    /// Held while any buffer is touched.
    queue: Mutex<()>,
    work: Work,
}

struct Buffer(Mutex<Vec<u128>>);

struct Code {
    library: Library,
    threads: usize,
}

/// One that passes only this much by value.
pub fn open(argument_bytes: usize) -> Box<dyn Backend> {
    open_counting(argument_bytes, Work::default())
}

pub fn open_counting(argument_bytes: usize, work: Work) -> Box<dyn Backend> {
    let gpu = Gpu { argument_bytes, ..Gpu::of(Target::Msl) };
    Box::new(StandIn { gpu, queue: Mutex::new(()), work })
}

fn with_bytes<T>(buffer: &Resource, work: impl FnOnce(&mut [u8]) -> T) -> T {
    work(bytemuck::cast_slice_mut(&mut buffer.downcast_ref::<Buffer>().unwrap().0.lock().unwrap()))
}

impl Backend for StandIn {
    fn gpu(&self) -> Gpu {
        self.gpu
    }

    fn describe(&self) -> String {
        "MSL as C++".into()
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Resource>, Error> {
        Ok(Box::new(Buffer(vec![u128::MAX / 255 * 0x7b; bytes.div_ceil(16).max(1)].into())))
    }

    fn write(&self, buffer: &Resource, bytes: &[u8]) -> Result<(), Error> {
        let _turn = self.queue.lock();
        with_bytes(buffer, |all| all[..bytes.len()].copy_from_slice(bytes));
        Ok(())
    }

    fn read(&self, buffer: &Resource, bytes: &mut [u8]) -> Result<(), Error> {
        let _turn = self.queue.lock();
        with_bytes(buffer, |all| bytes.copy_from_slice(&all[..bytes.len()]));
        Ok(())
    }

    fn compile(&self, kernel: &Kernel) -> Result<Box<Resource>, Error> {
        self.work.lock().unwrap()[0] += 1;
        // The one thing that no macro can do, since the word also qualifies pointers.
        let source = msl::source(kernel, &self.gpu).replace("\n    threadgroup ", "\n    static ");
        let folder = tempfile::tempdir().unwrap();
        let [header, text, library] =
            ["metal_stdlib", "kernel.cpp", "kernel.so"].map(|name| folder.path().join(name));
        std::fs::write(header, include_str!("metal_stdlib")).unwrap();
        std::fs::write(&text, source).unwrap();
        let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or("c++".into()));
        compiler
            .args(FLAGS.split(' '))
            .arg("-I")
            .arg(folder.path())
            .arg(text)
            .arg("-o")
            .arg(&library);
        let output = compiler.output().expect("these tests need a C++ compiler");
        if !output.status.success() {
            return Err(Error::Compiler(String::from_utf8_lossy(&output.stderr).into()));
        }
        // SAFETY: it has no initialisers.
        let library = unsafe { Library::new(library) }.unwrap();
        Ok(Box::new(Code { library, threads: kernel.workgroup.as_ref().unwrap().threads }))
    }

    unsafe fn launch(&self, code: &Resource, groups: u64, slots: &[Slot]) -> Result<(), Error> {
        let _turn = self.queue.lock();
        self.work.lock().unwrap()[1] += 1;
        let code: &Code = code.downcast_ref().unwrap();
        let address = |buffer: &Resource| with_bytes(buffer, |all| all.as_mut_ptr() as u64);
        let Arguments { by_value: mut words, spill } = Arguments::pack(&self.gpu, slots, address);
        words.extend(spill.first().map(|_| spill.as_ptr() as u64));
        assert!(8 * words.len() <= self.gpu.argument_bytes);

        // SAFETY: the header defines it with this type.
        let entry: Entry = *unsafe { code.library.get(b"run_thread") }.unwrap();
        // Short rows, so that small launches have two axes, and workgroups to spare.
        let grid = [groups.min(3), groups.div_ceil(3)].map(|extent| extent as u32);

        for group in (0..grid[0] * grid[1]).rev() {
            let (words, [column, row]) = (words.as_ptr(), [group % grid[0], group / grid[0]]);
            let body = move |thread, fibre: &Fibre| {
                let place = [column, row, grid[0], grid[1], thread / WIDTH, thread % WIDTH];
                // SAFETY: the caller vouches for the slots.
                unsafe { entry(fibre, words, &place) }
            };
            workgroup::run([code.threads, WIDTH as usize], body, &|_| {
                unreachable!("MSL has no more")
            });
        }
        Ok(())
    }

    fn finish(&self) -> Result<(), Error> {
        Ok(())
    }
}

//! Opens a device, and compiles and launches its kernels.

use super::Object;
use super::memory::{self, Block, State};
use super::queue::Queue;
use crate::gpu::backend::{Arguments, Backend, Resource, Slot, grid, no_such_device};
use crate::gpu::process::{Claim, Settle};
use crate::gpu::spare::Spares;
use crate::{Error, lock};
use fusile_compiler::{Gpu, Target, msl};
use fusile_ir::kernel::Kernel;
use objc2::rc::{Retained, autoreleasepool};
use objc2_foundation::{NSError, NSString};
use objc2_metal::{
    MTLCompileOptions, MTLComputeCommandEncoder, MTLComputePipelineState, MTLCopyAllDevices,
    MTLDevice, MTLGPUFamily, MTLLanguageVersion, MTLLibrary, MTLResourceUsage, MTLSize,
};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

static CLAIM: Claim = Claim::new("Metal");

/// How many devices there are. An error says why there is none.
pub fn count() -> Result<usize, Error> {
    CLAIM.stake()?;
    match MTLCopyAllDevices().count() {
        0 => Err(Error::Device("Metal has no device".into())),
        count => Ok(count),
    }
}

/// Opens a device.
pub fn open(index: usize) -> Result<Box<dyn Backend>, Error> {
    let count = count()?;
    if index >= count {
        return Err(no_such_device("metal", index, "Metal", count));
    }
    let raw = MTLCopyAllDevices().objectAtIndex(index);
    let name = format!("metal:{index} ({})", raw.name());
    // These bring device addresses, subgroups of 32, and memory that the host shares. A virtual Mac
    // claims neither, whatever its host has, so only the known answers can tell whether it works.
    let is_recent =
        raw.supportsFamily(MTLGPUFamily::Metal3) && raw.supportsFamily(MTLGPUFamily::Apple7);
    let is_virtual =
        raw.name().to_string().contains("Paravirtual") && objc2::available!(macos = 13.0);
    if !is_recent && !is_virtual {
        return Err(Error::Device(format!(
            "{name} cannot be used: it takes an M1 and macOS 13, or later"
        )));
    }
    let state = Mutex::new(State { queue: Queue::new(&raw, name)?, spares: Spares::new() });
    let device = Arc::new(Device { raw, state });
    CLAIM.settle_at_exit(Arc::<Device>::downgrade(&device));
    Ok(Box::new(Metal(device)))
}

struct Metal(Arc<Device>);

struct Device {
    raw: Object<dyn MTLDevice>,
    state: Mutex<State>,
}

struct Buffer {
    device: Arc<Device>,
    /// Absent only while it is dropped.
    block: Option<Block>,
}

/// A command buffer retains the pipelines that it uses.
struct Code {
    pipeline: Object<dyn MTLComputePipelineState>,
    threads: usize,
}

fn block(buffer: &Resource) -> &Block {
    let buffer: &Buffer = buffer.downcast_ref().expect("a Metal buffer");
    buffer.block.as_ref().expect("it has not been dropped")
}

impl Device {
    /// Does `work` under the lock, and releases the temporaries that Metal makes meanwhile.
    fn with<T>(&self, work: impl FnOnce(&mut State) -> Result<T, Error>) -> Result<T, Error> {
        CLAIM.stake()?;
        let state = &mut *lock(&self.state);
        state.queue.status()?;
        autoreleasepool(|_| work(state))
    }

    fn pipeline(
        &self,
        source: &str,
    ) -> Result<Object<dyn MTLComputePipelineState>, Retained<NSError>> {
        let options = MTLCompileOptions::new();
        options.setLanguageVersion(MTLLanguageVersion::Version3_0);
        #[expect(deprecated, reason = "its successor needs macOS 15")]
        options.setFastMathEnabled(false);
        let source = NSString::from_str(source);
        let library = self.raw.newLibraryWithSource_options_error(&source, Some(&options))?;
        let function = library.newFunctionWithName(&NSString::from_str(msl::ENTRY));
        self.raw
            .newComputePipelineStateWithFunction_error(&function.expect("the source defines it"))
    }
}

impl Backend for Metal {
    fn gpu(&self) -> Gpu {
        Gpu::of(Target::Msl)
    }

    fn describe(&self) -> String {
        format!("{}, Metal 3", self.0.raw.name())
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Resource>, Error> {
        let latest = |spares: &mut Spares<_, _>, kind, size, _| spares.take_latest(kind, size);
        let block = self.0.with(|state| memory::take(&self.0.raw, state, bytes, latest))?;
        Ok(Box::new(Buffer { device: self.0.clone(), block: Some(block) }))
    }

    fn write(&self, buffer: &Resource, bytes: &[u8]) -> Result<(), Error> {
        self.0.with(|state| block(buffer).write(&mut state.queue, bytes))
    }

    /// The host writes a buffer itself, so only an idle one spares it a wait.
    fn upload(&self, bytes: &[u8]) -> Result<Box<Resource>, Error> {
        let block = self
            .0
            .with(|state| memory::take(&self.0.raw, state, bytes.len(), Spares::take_idle))?;
        let buffer = Box::new(Buffer { device: self.0.clone(), block: Some(block) });
        self.write(&*buffer, bytes)?;
        Ok(buffer)
    }

    fn read(&self, buffer: &Resource, bytes: &mut [u8]) -> Result<(), Error> {
        self.0.with(|state| block(buffer).read(&mut state.queue, bytes))
    }

    fn compile(&self, kernel: &Kernel) -> Result<Box<Resource>, Error> {
        CLAIM.stake()?;
        let (gpu, threads) = (self.gpu(), kernel.workgroup.as_ref().expect("a GPU kernel").threads);
        let pipeline =
            autoreleasepool(|_| self.0.pipeline(&msl::source(kernel, &gpu))).map_err(|error| {
                Error::Compiler(format!("Metal says: {}", error.localizedDescription()))
            })?;
        let offered = (pipeline.threadExecutionWidth(), pipeline.maxTotalThreadsPerThreadgroup());
        if offered.0 != gpu.subgroup || offered.1 < threads {
            return Err(Error::Compiler(format!(
                "Metal allows a kernel {} threads in subgroups of {}, but it has {threads} in {}",
                offered.1, offered.0, gpu.subgroup
            )));
        }
        Ok(Box::new(Code { pipeline, threads }))
    }

    unsafe fn launch(&self, code: &Resource, groups: u64, slots: &[Slot]) -> Result<(), Error> {
        let code: &Code = code.downcast_ref().expect("Metal code");
        let [columns, rows] = grid(groups)?.map(|extent| extent as usize);
        if groups == 0 {
            return Ok(());
        }

        let mut arguments = Arguments::pack(&self.gpu(), slots, |buffer| block(buffer).address());
        self.0.with(|state| {
            let spill = match arguments.spilled_bytes() {
                None => None,
                Some(bytes) => {
                    let spill = memory::take(&self.0.raw, state, bytes.len(), Spares::take_idle)?;
                    spill.write(&mut state.queue, bytes)?;
                    Some(spill)
                }
            };
            let words = &mut arguments.by_value;
            words.extend(spill.as_ref().map(Block::address));
            words.resize(words.len().max(1), 0);
            let blocks = slots.iter().filter_map(Slot::buffer).map(block);
            let outcome = state.queue.record(groups, |encoder, batch| {
                encoder.setComputePipelineState(&code.pipeline);
                // Metal cannot see through addresses: this makes the buffers resident, and orders their uses.
                for block in blocks.chain(&spill) {
                    let usage = MTLResourceUsage::Read | MTLResourceUsage::Write;
                    encoder.useResource_usage(block.use_in(batch), usage);
                }
                let arguments = NonNull::from(&words[..]).cast();
                // SAFETY: it copies the words, which are within its limit of 4,096 bytes.
                unsafe { encoder.setBytes_length_atIndex(arguments, 8 * words.len(), 0) };
                encoder.dispatchThreadgroups_threadsPerThreadgroup(
                    MTLSize { width: columns, height: rows, depth: 1 },
                    MTLSize { width: code.threads, height: 1, depth: 1 },
                );
            });
            spill.into_iter().for_each(|block| memory::give_back(state, block));
            outcome
        })
    }

    fn finish(&self) -> Result<(), Error> {
        self.0.with(|state| state.queue.wait(u64::MAX))
    }

    /// A Mac with a display has been seen to end a command buffer after about half a second.
    fn watchdog(&self) -> Option<f64> {
        Some(0.5)
    }

    fn submit(&self) -> Result<(), Error> {
        self.0.with(|state| state.queue.hand_over())
    }
}

impl Settle for Device {
    fn settle(&self) {
        let _ = autoreleasepool(|_| lock(&self.state).queue.wait(u64::MAX));
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        match (self.block.take(), CLAIM.holds()) {
            (Some(block), true) => memory::give_back(&mut lock(&self.device.state), block),
            (block, _) => std::mem::forget(block),
        }
    }
}

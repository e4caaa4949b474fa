//! The calls that both vendors have. A reference stands for a pointer that may not be null.

use crate::card::{Card, Event, Handle, Memory, Model, fresh_handle};
use crate::kernel::Kernel;
use crate::streams::{Command, Launch};
use crate::{
    Failure, INVALID_DEVICE, INVALID_HANDLE, INVALID_IMAGE, INVALID_VALUE, NOT_FOUND, cuda, faults,
    hip, process, require, script,
};
use fusile_compiler::Vendor::{self, Amd};
use fusile_compiler::llvm::ENTRY;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::MutexGuard;

const UNTIMED: c_uint = 2;

/// A function's handle is its module's, with this bit.
pub const FUNCTION: Handle = 1 << 60;

/// The handle of a graph's instance has this bit.
const INSTANCE: Handle = 1 << 59;

/// The command for `launch`, unless the script has it fault.
fn command(launch: Launch) -> Command {
    script::follow("kernel").map_or(Command::Fault, |()| Command::Launch(launch))
}

/// Makes a call by this `name`, and gives its status.
pub fn call(
    vendor: Vendor,
    name: &'static str,
    body: impl FnOnce() -> Result<(), Failure>,
) -> c_int {
    if name == "initialise" {
        process::initialise();
    }
    let outcome = process::admit().and_then(|()| script::follow(name)).and_then(|()| body());
    outcome
        .inspect_err(|&failure| {
            if vendor == Amd {
                hip::note(failure)
            }
        })
        .err()
        .unwrap_or(0)
}

pub fn model(vendor: Vendor, device: c_int) -> Result<&'static Model, Failure> {
    Model::of(vendor).nth(device as usize).ok_or(INVALID_DEVICE)
}

fn current(vendor: Vendor) -> Result<&'static Model, Failure> {
    model(vendor, if vendor == Amd { hip::current() } else { cuda::current()? })
}

pub fn card(vendor: Vendor) -> Result<MutexGuard<'static, Card>, Failure> {
    current(vendor)?.card()
}

/// Leaves as much of `text` in a buffer as fits, and a NUL.
///
/// # Safety
/// There are `room` bytes at `buffer`.
pub unsafe fn write_text(buffer: *mut u8, room: usize, text: &str) {
    let len = text.len().min(room - 1);
    // SAFETY: by the contract above.
    unsafe {
        buffer.copy_from(text.as_ptr(), len);
        buffer.add(len).write(0);
    }
}

macro_rules! export {
    ($vendor:ident; $(fn $name:ident = $cuda:ident | $hip:ident $parameters:tt $body:block)*) => {$(
        export!($vendor = Nvidia, $name, $cuda $parameters $body);
        export!($vendor = Amd, $name, $hip $parameters $body);
    )*};
    ($vendor:ident = $which:ident, $name:ident, $symbol:ident $parameters:tt $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $symbol $parameters -> std::ffi::c_int {
            let $vendor = fusile_compiler::Vendor::$which;
            $crate::calls::call($vendor, stringify!($name), || {
                $body;
                Ok(())
            })
        }
    };
}

export! {
    vendor;

    fn initialise = cuInit | hipInit(flags: c_uint) {
        require(flags == 0, INVALID_VALUE)?;
    }

    fn version = cuDriverGetVersion | hipRuntimeGetVersion(version: &mut c_int) {
        *version = if vendor == Amd { 70_125_424 } else { 12_090 };
    }

    fn count_devices = cuDeviceGetCount | hipGetDeviceCount(count: &mut c_int) {
        let visible = std::env::var("CUDA_VISIBLE_DEVICES").ok().filter(|_| vendor != Amd);
        *count = visible.map_or(Model::of(vendor).count(), |first| first.split(',').count()) as c_int;
    }

    fn device = cuDeviceGet | hipDeviceGet(device: &mut c_int, ordinal: c_int) {
        *device = model(vendor, ordinal).map(|_| ordinal)?;
    }

    fn device_name = cuDeviceGetName | hipDeviceGetName(name: *mut u8, room: c_int, device: c_int) {
        let text = format!("a test double of {}", model(vendor, device)?.chip);
        // SAFETY: the caller gives this much room.
        unsafe { write_text(name, room as usize, &text) };
    }

    fn device_memory = cuDeviceTotalMem_v2 | hipDeviceTotalMem(bytes: &mut usize, device: c_int) {
        *bytes = model(vendor, device)?.memory;
    }

    fn allocate = cuMemAlloc_v2 | hipMalloc(start: &mut usize, bytes: usize) {
        *start = card(vendor)?.allocate(Memory::Device, bytes)?;
    }

    fn free = cuMemFree_v2 | hipFree(start: usize) {
        card(vendor)?.free(Memory::Device, start)?;
    }

    fn allocate_pinned = cuMemHostAlloc | hipHostMalloc(start: &mut usize, bytes: usize, flags: c_uint) {
        require(flags == 0, INVALID_VALUE)?;
        *start = card(vendor)?.allocate(Memory::Pinned, bytes)?;
    }

    fn free_pinned = cuMemFreeHost | hipHostFree(start: usize) {
        card(vendor)?.free(Memory::Pinned, start)?;
    }

    fn copy_in = cuMemcpyHtoDAsync_v2 | hipMemcpyHtoDAsync(to: usize, from: usize, bytes: usize, stream: Handle) {
        let mut card = card(vendor)?;
        card.has(Memory::Device, to, bytes).and(card.has(Memory::Pinned, from, bytes))?;
        card.streams.queue(stream, Command::Copy { to, from, bytes })?;
    }

    fn copy_out = cuMemcpyDtoHAsync_v2 | hipMemcpyDtoHAsync(to: usize, from: usize, bytes: usize, stream: Handle) {
        let mut card = card(vendor)?;
        card.has(Memory::Pinned, to, bytes).and(card.has(Memory::Device, from, bytes))?;
        card.streams.queue(stream, Command::Copy { to, from, bytes })?;
    }

    fn copy = cuMemcpyDtoDAsync_v2 | hipMemcpyDtoDAsync(to: usize, from: usize, bytes: usize, stream: Handle) {
        let mut card = card(vendor)?;
        card.has(Memory::Device, to, bytes).and(card.has(Memory::Device, from, bytes))?;
        card.streams.queue(stream, Command::Copy { to, from, bytes })?;
    }

    fn load_module = cuModuleLoadDataEx | hipModuleLoadDataEx(
        module: &mut Handle, image: *const c_void, count: c_uint, options: *const c_uint, values: *const usize
    ) {
        // SAFETY: the caller gives a whole image.
        let kernel = unsafe { Kernel::load(image, current(vendor)?) }.map_err(|log| {
            eprintln!("the driver's double refuses an image: {log}");
            if vendor == Amd {
                return INVALID_IMAGE;
            }
            // SAFETY: the caller gives this many options.
            unsafe { cuda::refuse_ptx(&log, count as usize, options, values) }
        })?;
        *module = fresh_handle();
        card(vendor)?.modules.insert(*module, kernel);
    }

    fn unload_module = cuModuleUnload | hipModuleUnload(module: Handle) {
        card(vendor)?.unload(module)?;
    }

    fn function = cuModuleGetFunction | hipModuleGetFunction(function: &mut Handle, module: Handle, name: *const c_char) {
        require(card(vendor)?.modules.contains_key(&module), INVALID_HANDLE)?;
        // SAFETY: the caller gives a string.
        require(unsafe { CStr::from_ptr(name) }.to_bytes() == ENTRY.as_bytes(), NOT_FOUND)?;
        *function = module | FUNCTION;
    }

    fn launch = cuLaunchKernel | hipModuleLaunchKernel(
        function: Handle, columns: u32, rows: u32, layers: u32, threads: u32, y: u32, z: u32,
        shared_bytes: u32, stream: Handle, parameters: *const &u64, extra: *const c_void
    ) {
        let (mut card, module) = (card(vendor)?, function ^ FUNCTION);
        let kernel = card.modules.get(&module).ok_or(INVALID_HANDLE)?;
        let widest = if vendor == Amd { u32::MAX / threads.max(1) } else { i32::MAX as u32 };
        require((1..=widest).contains(&columns) && (1..=65_535).contains(&rows), INVALID_VALUE)?;
        require([layers, threads, y, z] == [1, kernel.threads, 1, 1], INVALID_VALUE)?;
        require(shared_bytes <= kernel.most_dynamic, INVALID_VALUE)?;
        require(!parameters.is_null() && extra.is_null(), INVALID_VALUE)?;
        // SAFETY: the caller points to each of the kernel's parameters.
        let mut words: Vec<u64> = (0..kernel.parameters).map(|at| unsafe { **parameters.add(at) }).collect();
        if faults::has("arguments") {
            words.iter_mut().skip(256).take(1).for_each(|word| *word = 0);
        }
        let launch = Launch { module, grid: [columns, rows], dynamic: shared_bytes as usize, words };
        match card.graphs.get_mut(&stream) {
            Some(captured) => captured.push(launch),
            None => card.streams.queue(stream, command(launch))?,
        }
    }

    fn begin_capture = cuStreamBeginCapture_v2 | hipStreamBeginCapture(stream: Handle, mode: c_int) {
        let mut card = card(vendor)?;
        // Any other capture would forbid some calls to other threads and libraries.
        require(mode == 2 && !card.streams.is_blocking(stream)?, INVALID_VALUE)?;
        require(card.graphs.insert(stream, Vec::new()).is_none(), INVALID_VALUE)?;
    }

    fn end_capture = cuStreamEndCapture | hipStreamEndCapture(stream: Handle, graph: &mut Handle) {
        let mut card = card(vendor)?;
        let launches = card.graphs.remove(&stream).ok_or(INVALID_HANDLE)?;
        *graph = fresh_handle();
        card.graphs.insert(*graph, launches);
    }

    fn destroy_graph = cuGraphDestroy | hipGraphDestroy(graph: Handle) {
        card(vendor)?.graphs.remove(&graph).ok_or(INVALID_HANDLE)?;
    }

    fn instantiate = cuGraphInstantiateWithFlags | hipGraphInstantiateWithFlags(instance: &mut Handle, graph: Handle, flags: u64) {
        let mut card = card(vendor)?;
        let launches = card.graphs.get(&graph).filter(|_| flags == 0).ok_or(INVALID_VALUE)?.clone();
        *instance = fresh_handle() | INSTANCE;
        card.graphs.insert(*instance, launches);
    }

    fn launch_instance = cuGraphLaunch | hipGraphLaunch(instance: Handle, stream: Handle) {
        let mut card = card(vendor)?;
        let launches = card.graphs.get(&instance).filter(|_| instance & INSTANCE != 0).ok_or(INVALID_HANDLE)?.clone();
        require(launches.iter().all(|launch| card.modules.contains_key(&launch.module)), INVALID_HANDLE)?;
        launches.into_iter().try_for_each(|launch| card.streams.queue(stream, command(launch)))?;
    }

    fn destroy_instance = cuGraphExecDestroy | hipGraphExecDestroy(instance: Handle) {
        card(vendor)?.graphs.remove(&instance).filter(|_| instance & INSTANCE != 0).ok_or(INVALID_HANDLE)?;
    }

    fn create_stream = cuStreamCreate | hipStreamCreateWithFlags(stream: &mut Handle, flags: c_uint) {
        require(flags <= 1, INVALID_VALUE)?;
        *stream = fresh_handle();
        card(vendor)?.streams.create(*stream, flags == 0);
    }

    fn destroy_stream = cuStreamDestroy_v2 | hipStreamDestroy(stream: Handle) {
        let mut card = card(vendor)?;
        card.drain(stream)?;
        card.streams.destroy(stream);
    }

    fn await_stream = cuStreamSynchronize | hipStreamSynchronize(stream: Handle) {
        card(vendor)?.drain(stream)?;
    }

    fn follow_event = cuStreamWaitEvent | hipStreamWaitEvent(stream: Handle, event: Handle, flags: c_uint) {
        let mut card = card(vendor)?;
        require(flags == 0, INVALID_VALUE).and(card.streams.end(stream))?;
        card.place_of(event)?.map_or(Ok(()), |place| card.streams.queue(stream, Command::Follow(place)))?;
    }

    fn create_event = cuEventCreate | hipEventCreateWithFlags(event: &mut Handle, flags: c_uint) {
        require(flags & !UNTIMED == 0, INVALID_VALUE)?;
        *event = fresh_handle();
        card(vendor)?.events.insert(*event, Event { is_timed: flags == 0, reached: None });
    }

    fn destroy_event = cuEventDestroy_v2 | hipEventDestroy(event: Handle) {
        card(vendor)?.events.remove(&event).ok_or(INVALID_HANDLE)?;
    }

    fn record_event = cuEventRecord | hipEventRecord(event: Handle, stream: Handle) {
        let mut card = card(vendor)?;
        require(card.events.contains_key(&event), INVALID_HANDLE)?;
        card.streams.queue(stream, Command::Record(event))?;
    }

    fn query_event = cuEventQuery | hipEventQuery(event: Handle) {
        card(vendor)?.query(event)?;
    }

    fn await_event = cuEventSynchronize | hipEventSynchronize(event: Handle) {
        card(vendor)?.reach(event)?;
    }

    fn elapsed = cuEventElapsedTime | hipEventElapsedTime(milliseconds: &mut f32, start: Handle, end: Handle) {
        let card = card(vendor)?;
        let time = |event| {
            card.query(event)?;
            let Event { is_timed, reached } = card.events[&event];
            reached.filter(|_| is_timed).ok_or(INVALID_HANDLE)
        };
        *milliseconds = (time(end)? - time(start)?).as_secs_f32() * 1e3;
    }
}

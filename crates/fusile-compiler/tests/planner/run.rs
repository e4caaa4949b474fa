//! Runs a plan in the interpreter or the GPU simulator.

use crate::parse::parse;
use fusile_compiler::{Argument, Buffer, Gpu, Pass, Processor, Tuning, plan};
use fusile_ir::graph::{NodeId, Symbols};
use fusile_ir::kernel::simulate::{Hardware, Memory, Simulator, address};
use fusile_ir::kernel::{Binding, interpret, verify};
use std::cell::Cell;
use std::collections::BTreeMap;

type Buffers = BTreeMap<Buffer, Vec<u8>>;

/// The last node of a graph of `float64` with no scalars, whose first node holds `input`.
pub fn run(text: &str, input: &[f64], processor: &Processor, tuning: &Tuning) -> Vec<f64> {
    let (graph, symbols) = parse(text);
    let plan = plan(&graph, &symbols, processor, tuning);
    let symbols = plan.guards.check(&symbols).expect("a plan passes its own guards");
    let bytes = input.iter().flat_map(|x| x.to_ne_bytes()).collect();
    let mut buffers = Buffers::from([(Buffer::Node(NodeId(0)), bytes)]);
    for step in &plan.steps {
        for allocation in &step.allocates {
            assert_eq!(allocation.reuses, None, "the input is held");
            let len: i64 = graph[allocation.node].shape.iter().map(|&x| symbols.value(x)).product();
            buffers.insert(Buffer::Node(allocation.node), vec![0; 8 * len as usize]);
        }
        for (number, len) in step.partials.iter().enumerate() {
            buffers.insert(Buffer::Partial(number), vec![0; len.evaluate(&symbols.0) as usize]);
        }
        for pass in &step.passes {
            verify(&pass.kernel).unwrap();
            match processor {
                Processor::Cpu(_) => on_cpu(pass, &symbols, &mut buffers),
                Processor::Gpu(gpu) => on_gpu(pass, &symbols, &mut buffers, gpu),
            }
        }
    }
    let result = &buffers[&Buffer::Node(graph.ids().next_back().unwrap())];
    result.chunks(8).map(|bytes| f64::from_ne_bytes(bytes.try_into().unwrap())).collect()
}

/// The slots of `pass`, given how to make one of a size and one of an offset into a buffer.
fn slots<T>(
    pass: &Pass,
    symbols: &Symbols,
    size: impl Fn(u64) -> T,
    place: impl Fn(&Buffer, i64) -> T,
) -> Vec<T> {
    let slot = |argument: &Argument| match argument {
        Argument::Buffer { buffer, offset } => place(buffer, offset.evaluate(&symbols.0)),
        Argument::Size(value) => size(value.evaluate(&symbols.0) as u64),
        Argument::Scalar { .. } => unreachable!("the graph has no scalars"),
    };
    pass.arguments.iter().map(slot).collect()
}

fn on_cpu(pass: &Pass, symbols: &Symbols, buffers: &mut Buffers) {
    let cells: BTreeMap<&Buffer, &[Cell<u8>]> = buffers
        .iter_mut()
        .map(|(buffer, bytes)| (buffer, Cell::from_mut(&mut bytes[..]).as_slice_of_cells()))
        .collect();
    let bindings =
        slots(pass, symbols, Binding::Scalar, |buffer, at| Binding::Buffer(cells[buffer], at));
    let [scratch, units] = [&pass.scratch_bytes, &pass.units].map(|x| x.evaluate(&symbols.0));
    interpret(&pass.kernel, &bindings, scratch as usize, 0..units).unwrap();
}

fn on_gpu(pass: &Pass, symbols: &Symbols, buffers: &mut Buffers, gpu: &Gpu) {
    let hardware = Hardware {
        name: gpu.target.name(),
        subgroup: gpu.subgroup,
        threads: gpu.threads,
        shared_bytes: gpu.shared_bytes,
        argument_bytes: gpu.argument_bytes,
        has_float64: true,
        converts_float16: true,
        fuses: [true; 2],
        rounds_quotients: true,
    };
    let upload = |bytes: &Vec<u8>| {
        let mut memory = Memory::new(bytes.len()).unwrap();
        memory.write(bytes);
        memory
    };
    let mut memories: Vec<Memory> = buffers.values().map(upload).collect();
    let number = |buffer: &Buffer| buffers.keys().position(|key| key == buffer).unwrap();
    let block = slots(pass, symbols, |size| size, |buffer, at| address(number(buffer), at));
    let groups = pass.units.evaluate(&symbols.0) as u64;
    Simulator::new(hardware)
        .launch(&pass.kernel, groups, &block, memories.iter_mut().collect())
        .unwrap();
    memories
        .iter()
        .zip(buffers.values_mut())
        .for_each(|(memory, bytes)| memory.read(bytes).unwrap());
}

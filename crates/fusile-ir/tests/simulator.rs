//! The simulator catches each kind of fault, and lets the correct twin of each kernel pass.

use fusile_ir::DType::{self, Float32, Float64, Int8, Int32, UInt32};
use fusile_ir::Format;
use fusile_ir::kernel::simulate::{Fault, Hardware, Memory, Simulator, address};
use fusile_ir::kernel::{
    Access, Builder, MatrixInstruction, MatrixOp, Op, Place, Pure, Slot, Type, Value, verify,
};
use fusile_ir::primitive::{Binary, Comparison, Unary};

const HARDWARE: Hardware = Hardware {
    name: "sm_80",
    subgroup: 8,
    threads: 16,
    shared_bytes: 64,
    argument_bytes: 32,
    has_float64: false,
    converts_float16: false,
    fuses: [false; 2],
    rounds_quotients: false,
};
const INT: Type = Type::scalar(Int32);
/// The numbers below 32, under two names.
const DATA: Place = Place::Buffer(0);
const ALIAS: Place = Place::Buffer(1);
/// As long, and undefined.
const FRESH: Place = Place::Buffer(2);

fn at(place: Place, index: Value) -> Access {
    Access { place, index, mask: None }
}

fn words(fault: Fault) -> String {
    let Fault::Broken(words) = fault else { panic!("{fault:?}") };
    words
}

fn simulate(groups: u64, b: Builder) -> Result<Vec<i32>, String> {
    let kernel = b.finish(vec![Slot::Buffer; 3]);
    verify(&kernel).unwrap();
    HARDWARE.admit(&kernel).map_err(words)?;
    let mut numbers: Vec<i32> = (0..32).collect();
    let [mut data, mut fresh] = [128; 2].map(|bytes| Memory::new(bytes).unwrap());
    data.write(bytemuck::cast_slice(&numbers));
    let block = [0, 0, 1].map(|buffer| address(buffer, 0));
    let buffers = vec![&mut data, &mut fresh];
    Simulator::new(HARDWARE).launch(&kernel, groups, &block, buffers).map_err(words)?;
    data.read(bytemuck::cast_slice_mut(&mut numbers)).unwrap();
    Ok(numbers)
}

/// What `DATA` holds after `groups` of 16 threads have run `body`, which is given the thread's
/// number in its workgroup and in the launch.
fn run(groups: i64, body: impl FnOnce(&Builder, Value, Value)) -> Result<Vec<i32>, String> {
    let b = Builder::for_workgroup(16, Int32);
    let [group, thread] = b.thread();
    let global = b.add(b.mul(group, b.index(16)), thread);
    b.only_if(below(&b, group, groups), || body(&b, thread, global));
    simulate(groups as u64, b)
}

fn below(b: &Builder, value: Value, bound: i64) -> Value {
    b.compare(Comparison::Lt, value, b.index(bound))
}

#[track_caller]
fn assert_caught(outcome: Result<Vec<i32>, String>, phrase: &str) {
    let report = outcome.unwrap_err();
    assert!(report.contains(phrase), "{report}");
}

#[test]
fn a_report_names_the_fault_the_statement_the_thread_and_the_workgroup() {
    let outcome = run(2, |b, _, global| b.store(at(FRESH, b.add(global, b.index(1))), global));
    assert_eq!(
        outcome.unwrap_err(),
        "out of bounds: 4 bytes from byte 128 of 128, at `store %4 to $2[%8]` in thread 15 of workgroup 1"
    );
}

#[test]
fn a_missing_barrier_is_a_race() {
    let reverse_twice = |barriers: [bool; 3]| {
        run(2, |b, thread, global| {
            let (tile, mirror) = (b.shared(Int32, 16), b.sub(b.index(15), thread));
            let wait = |n: usize| barriers[n].then(|| b.barrier());
            b.store(at(tile, thread), b.load(INT, at(DATA, global)));
            wait(0);
            let reversed = b.load(INT, at(tile, mirror));
            wait(1);
            b.store(at(tile, thread), reversed);
            wait(2);
            b.store(at(DATA, global), b.add(reversed, b.load(INT, at(tile, mirror))));
        })
    };
    assert_eq!(reverse_twice([true; 3]).unwrap(), [[15; 16], [47; 16]].concat());
    assert_caught(reverse_twice([false, true, true]), "race: this read and the write by thread 15");
    assert_caught(reverse_twice([true, false, true]), "race: this write and the read by thread 15");
    assert_caught(reverse_twice([true, true, false]), "race: this read and the write by thread 15");
}

#[test]
fn no_barrier_orders_two_workgroups_and_two_slots_may_name_one_buffer() {
    let rotate = |by| {
        run(2, |b, _, global| {
            let value = b.load(INT, at(ALIAS, b.binary(Binary::Xor, global, b.index(by))));
            b.barrier();
            b.store(at(DATA, global), value);
        })
    };
    assert_eq!(rotate(1).unwrap()[..4], [1, 0, 3, 2]);
    assert_caught(rotate(16), "race: this read and the write");
    let overwrite = |groups| run(groups, |b, thread, _| b.store(at(DATA, thread), thread));
    assert!(overwrite(1).is_ok());
    assert_caught(overwrite(2), "race: this write and the write");
}

#[test]
fn a_write_races_with_any_of_many_readers() {
    let outcome = run(1, |b, thread, _| {
        let first = b.load(INT, at(DATA, b.index(0)));
        b.store(at(FRESH, thread), first);
        b.only_if(below(b, thread, 1), || b.store(at(DATA, thread), first));
    });
    assert_caught(outcome, "race: this write and the read by another thread");
}

#[test]
fn subgroup_operations_order_no_memory() {
    let outcome = run(1, |b, thread, _| {
        b.store(at(DATA, thread), thread);
        let votes = b.convert(Int32, b.ballot(below(b, thread, 3)));
        let neighbour = b.exchange(thread, b.index(0));
        b.store(at(FRESH, thread), b.add(votes, b.load(INT, at(DATA, neighbour))));
    });
    assert_caught(outcome, "race: this read and the write by thread 0");
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    let count = |peeks: bool| {
        run(2, |b, _, global| {
            b.atomic(Binary::Add, at(DATA, b.index(0)), b.constant(Type::scalar(UInt32), 1));
            b.store(at(FRESH, global), b.load(INT, at(DATA, b.index((!peeks).into()))));
        })
    };
    assert_eq!(count(false).unwrap()[0], 32);
    assert_caught(count(true), "race: this read and the atomic update");
}

#[test]
fn neighbouring_bytes_do_not_race_unless_a_wider_access_covers_them() {
    let bytes = |reads_words: bool| {
        run(1, |b, thread, _| {
            b.store(at(DATA, thread), b.convert(Int8, thread));
            let word = b.load(INT, at(DATA, b.index(if reads_words { 3 } else { 4 })));
            b.store(at(FRESH, thread), word);
        })
    };
    assert_eq!(bytes(false).unwrap()[0], 0x0302_0100);
    assert_caught(bytes(true), "race");
}

#[test]
fn undefined_memory_cannot_be_read() {
    let copy = |b: &Builder, from, thread| b.store(at(DATA, thread), b.load(INT, at(from, thread)));
    assert_caught(run(1, |b, thread, _| copy(b, FRESH, thread)), "uninitialised read of byte 0");
    // Whichever workgroup runs first, the other does not inherit its array.
    for writer in [0, 16] {
        let outcome = run(2, |b, thread, global| {
            let tile = b.shared(Int32, 16);
            let writes = b.compare(Comparison::Eq, b.sub(global, thread), b.index(writer));
            b.only_if(writes, || b.store(at(tile, thread), thread));
            b.store(at(DATA, global), b.load(INT, at(tile, thread)));
        });
        assert_caught(outcome, "uninitialised read");
    }
    let report = words(Memory::new(4).unwrap().read(&mut [0; 4]).unwrap_err());
    assert_eq!(report, "uninitialised read of byte 0, by the host");
}

#[test]
fn threads_must_reach_barriers_and_subgroup_operations_together() {
    let some = |count, then: fn(&Builder, Value)| {
        run(1, |b, thread, _| b.only_if(below(b, thread, count), || then(b, thread)))
    };
    assert_caught(some(8, |b, _| b.barrier()), "divergent barrier: thread 8 is elsewhere");
    let vote = |b: &Builder, thread| {
        b.store(at(DATA, thread), b.convert(Int32, b.ballot(below(b, thread, 3))))
    };
    assert_eq!(some(8, vote).unwrap()[..8], [0b111; 8]);
    assert_caught(some(11, vote), "divergent ballot: thread 11 is elsewhere");
    let swap = |b: &Builder, thread| b.store(at(DATA, thread), b.exchange(thread, b.index(2)));
    assert_eq!(some(16, swap).unwrap()[..16], [[2; 8], [10; 8]].concat());
    assert_caught(some(7, swap), "divergent exchange");
    let uneven = run(1, |b, thread, _| {
        b.count([thread, b.index(20)], b.index(16), &[], |_, _| {
            b.barrier();
            Default::default()
        });
    });
    assert_caught(uneven, "divergent barrier: thread 4 is elsewhere");
}

#[test]
fn a_vector_must_be_aligned() {
    let read_from = |start| {
        run(1, |b, thread, _| {
            let vector = b.load(Type { lanes: 4, ..INT }, at(DATA, b.index(start)));
            b.store(at(DATA, thread), b.shuffle(vector, vector, [3]));
        })
    };
    assert_eq!(read_from(20).unwrap()[0], 23);
    assert_caught(read_from(22), "misaligned: 16 bytes from byte 88");
}

#[test]
fn a_division_by_zero_is_reported() {
    let outcome = run(1, |b, n, _| b.store(at(DATA, n), b.binary(Binary::Div, b.index(1), n)));
    assert_caught(outcome, "division by zero");
}

#[test]
fn arithmetic_is_as_sloppy_as_the_hardwares() {
    let bits = |compute: fn(&Builder, Value) -> Value| {
        let results = run(1, |b, n, _| {
            let x = b.convert(Float32, b.add(n, b.index(4097)));
            b.store(at(DATA, n), b.bitcast(Int32, compute(b, x)))
        });
        results.unwrap()[..16].to_vec()
    };
    let square_less_itself = bits(|b, x| b.fma(x, x, b.unary(Unary::Neg, b.mul(x, x))));
    assert_eq!(square_less_itself, [0; 16]);
    let exact = (4097..).map(|x| (x as f32).sqrt().to_bits() as i32);
    let roots = bits(|b, x| b.unary(Unary::Sqrt, x));
    assert_eq!(exact.zip(roots).map(|(exact, got)| (exact - got).abs()).max(), Some(1));
}

#[test]
fn surplus_workgroups_run() {
    let b = Builder::for_workgroup(16, Int32);
    let [group, thread] = b.thread();
    b.store(at(DATA, b.add(b.mul(group, b.index(16)), thread)), thread);
    assert_caught(simulate(2, b), "out of bounds");
}

#[test]
fn the_hardwares_limits_hold() {
    assert_caught(simulate(1, Builder::for_workgroup(32, Int32)), "32 threads, where 16 fit");
    assert_caught(run(1, |b, _, _| _ = b.shared(Int32, 17)), "80 shared bytes, where 64 fit");
    let through = |dtype: DType| {
        run(1, |b, n, _| b.store(at(DATA, n), b.convert(Int32, b.convert(dtype, n))))
    };
    assert!(through(Float32).is_ok());
    assert_caught(through(Float64), "no such instruction");
}

#[test]
fn arguments_beyond_the_limit_come_from_a_buffer() {
    let b = Builder::for_workgroup(8, Int32);
    let [group, thread] = b.thread();
    b.only_if(below(&b, b.add(group, thread), 1), || {
        let byte = b.pure(Type::scalar(Int8), Pure::Argument(3));
        b.store(at(Place::Buffer(4), b.index(1)), b.convert(Int32, byte));
    });
    let kernel = b.finish([&[Slot::Scalar(Int8); 4][..], &[Slot::Buffer]].concat());
    let [mut result, mut rest] = [4, 16].map(|bytes| Memory::new(bytes).unwrap());
    rest.write(bytemuck::cast_slice(&[0xabcd_ef05, address(0, -4)]));
    let mut launch = |block: &[u64]| {
        Simulator::new(HARDWARE).launch(&kernel, 1, block, vec![&mut result, &mut rest])
    };
    assert_eq!(words(launch(&[0; 5]).unwrap_err()), "40 bytes of arguments, where 32 fit");
    launch(&[0, 0, 0, address(1, 0)]).unwrap();
    let mut bytes = [0; 4];
    result.read(&mut bytes).unwrap();
    assert_eq!(i32::from_ne_bytes(bytes), 5);
}

#[test]
fn a_refused_allocation_is_a_fault() {
    assert_eq!(Memory::new(1 << 60).err(), Some(Fault::OutOfMemory(1 << 60)));
}

#[test]
fn a_copy_arrives_only_when_it_is_awaited() {
    let copy_and_read = |awaits: bool| {
        run(1, |b, thread, _| {
            let (array, start) = (b.shared(Int32, 16), b.mul(thread, b.index(4)));
            b.only_if(below(b, thread, 4), || {
                let from = Access {
                    mask: Some(below(b, thread, 3)),
                    ..at(DATA, b.add(start, b.index(16)))
                };
                b.append(Op::Copy([from, at(array, start)], Int32), &[]);
                awaits.then(|| b.append(Op::AwaitCopies(0), &[]));
            });
            b.barrier();
            b.store(at(DATA, thread), b.load(INT, at(array, thread)));
        })
    };
    assert_eq!(copy_and_read(true).unwrap()[9..14], [25, 26, 27, 0, 0]);
    assert_caught(copy_and_read(false), "uninitialised read");
}

#[test]
fn a_matrix_instruction_needs_its_hardware_and_its_whole_subgroup() {
    const COOPERATIVE: MatrixInstruction =
        MatrixInstruction { intrinsic: None, factors: Format::Of(Int8), shape: [4; 3], lanes: 8 };
    const FOREIGN: MatrixInstruction =
        MatrixInstruction { intrinsic: Some("amdgcn.mfma.i32.16x16x16i8"), ..COOPERATIVE };
    let store_zeros = |instruction, threads| {
        run(1, |b, thread, _| {
            b.only_if(below(b, thread, threads), || {
                let sums = b.matrix(instruction, MatrixOp::Zero)[0];
                b.store(at(DATA, thread), b.shuffle(sums, sums, [0]));
            })
        })
    };
    assert_eq!(store_zeros(&COOPERATIVE, 8).unwrap()[7..9], [0, 8]);
    assert_caught(store_zeros(&COOPERATIVE, 7), "divergent matrix instruction");
    assert_caught(store_zeros(&FOREIGN, 8), "no such instruction");
}

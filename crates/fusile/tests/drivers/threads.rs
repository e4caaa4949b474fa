//! Arguments, memory, control flow, and threads that work together.

use crate::harness::{at, compile, download, dtypes, map, position, upload};
use fusile_ir::DType::{self, *};
use fusile_ir::kernel::{self, Access, Builder, Pure, Type, Values};
use fusile_ir::primitive::{self, Binary, Comparison};
use fusile_runtime::gpu::backend::{Backend, Slot};

/// In any mix, by value and spilled, whatever the unused bits of their slots hold.
pub fn scalars_arrive_exactly(backend: &dyn Backend) {
    let room = backend.gpu().argument_bytes / 8;
    let kinds: Vec<DType> = dtypes(backend).collect();
    for slots in [room, room + 1, room + 40] {
        let code = Builder::for_workgroup(backend.gpu().threads, Int64);
        let mut rng = fastrand::Rng::with_seed(slots as u64);
        let mut scalars: Vec<_> =
            (1..slots).map(|at| (kinds[at % kinds.len()], rng.u64(..))).collect();
        scalars[0] = (Int64, i64::MAX as u64);
        scalars.iter_mut().filter(|x| x.0 == Bool).for_each(|x| x.1 &= !0xfe);
        code.only_if(code.compare(Comparison::Eq, code.thread()[1], code.index(0)), || {
            for (slot, &(dtype, _)) in scalars.iter().enumerate() {
                let bits = code.unsigned_bits(code.pure(Type::scalar(dtype), Pure::Argument(slot)));
                code.store(at(slots - 1, code.index(slot as i64)), code.convert(UInt64, bits));
            }
        });
        let layout =
            scalars.iter().map(|x| kernel::Slot::Scalar(x.0)).chain([kernel::Slot::Buffer]);
        let code = compile(backend, code, layout.collect());
        let out = backend.allocate(8 * slots).unwrap();
        let block = scalars.iter().map(|x| Slot::Scalar(x.1)).chain([Slot::Buffer(&*out, 0)]);
        // SAFETY: the buffer has an element for each slot.
        unsafe { backend.launch(&*code, 1, &block.collect::<Vec<_>>()) }.unwrap();
        let expected: Vec<u64> = scalars.iter().map(|x| primitive::truncate(x.0, x.1)).collect();
        assert_eq!(download(backend, UInt64, &*out, slots - 1), expected, "{slots} slots");
    }
}

pub fn cooperate(backend: &dyn Backend) {
    let (threads, width) = (backend.gpu().threads, backend.gpu().subgroup);
    let values: Vec<u64> =
        (0..3 * threads as u64).map(|x| x.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
    let results = map(backend, &[(UInt64, values.clone())], |code, x| {
        let (thread, word) = (code.thread()[1], |bits| code.constant(Type::scalar(UInt32), bits));
        let is_high =
            code.compare(Comparison::Lt, code.constant(code.type_of(x[0]), 1 << 63), x[0]);
        let [words, flags, tally] =
            [(UInt64, threads), (Bool, threads), (UInt32, 2)].map(|(dtype, len)| {
                let place = code.shared(dtype, len);
                move |index| Access { place, index, mask: None }
            });
        code.store(words(thread), x[0]);
        code.store(flags(thread), is_high);
        let mask = Some(code.compare(Comparison::Lt, thread, code.index(2)));
        code.store(Access { mask, ..tally(thread) }, word(0));
        code.barrier();
        code.atomic(Binary::Add, tally(code.index(0)), code.convert(UInt32, is_high));
        code.atomic(Binary::Max, tally(code.index(1)), code.convert(UInt32, x[0]));
        code.barrier();
        let mirror = code.sub(code.index(threads as i64 - 1), thread);
        let next = code.add(thread, code.index(1));
        vec![
            code.load(Type::scalar(UInt64), words(mirror)),
            code.load(Type::scalar(Bool), flags(mirror)),
            code.load(Type::scalar(UInt32), tally(code.index(0))),
            code.load(Type::scalar(UInt32), tally(code.index(1))),
            code.exchange(x[0], code.binary(Binary::And, next, code.index(width as i64 - 1))),
            code.ballot(is_high),
        ]
    });
    let high = |&x: &u64| u64::from(x > 1 << 63);
    for row in 0..values.len() {
        let [group, subgroup] = [threads, width].map(|len| &values[row / len * len..][..len]);
        let mirrored = group[threads - 1 - row % threads];
        let expected = [
            mirrored,
            high(&mirrored),
            group.iter().map(high).sum(),
            group.iter().map(|x| x & 0xffff_ffff).max().unwrap(),
            subgroup[(row + 1) % width],
            subgroup.iter().rev().fold(0, |bits, x| bits << 1 | high(x)),
        ];
        assert_eq!(results.iter().map(|column| column[row]).collect::<Vec<_>>(), expected, "{row}");
    }
}

pub fn loop_branch_and_call(backend: &dyn Backend) {
    const TABLE: &[u64] = &[7, u64::MAX, 1 << 40, 11];
    let results = map(backend, &[(Int32, (0..40).collect())], |code, x| {
        let [zero, one] = [0, 1].map(|bits| code.constant(Type::scalar(UInt64), bits));
        // The two swap, so neither may be overwritten before the other is read.
        let pair = code.count([code.index(0), x[0]], code.index(1), &[zero, one], |_, pair| {
            [code.add(pair[0], pair[1]), pair[0]][..].into()
        });
        let is_small = code.compare(Comparison::Lt, x[0], code.index(4));
        let looked_up = code.when(is_small, true, &[zero], || {
            code.call("entry", x, |x| {
                Values::from_elem(code.lookup(TABLE, code.convert(Int64, x[0])), 1)
            })
        });
        vec![pair[0], looked_up[0]]
    });
    let fibonacci = std::iter::successors(Some((0, 1)), |&(a, b)| Some((a + b, a)));
    assert_eq!(results[0], fibonacci.map(|pair| pair.0).take(40).collect::<Vec<u64>>());
    assert_eq!(results[1], [TABLE, &[0; 36]].concat());
}

/// Whole vectors, at negative indices from an address past the buffer's end.
pub fn reverse_with_vectors(backend: &dyn Backend) {
    let threads = backend.gpu().threads;
    for (dtype, lanes, index) in [(Float32, 4, Int32), (Int64, 2, Int64), (Int32, 2, Int32)] {
        let code = Builder::for_workgroup(threads, index);
        let (ty, step) = (Type { dtype, lanes }, code.index(lanes as i64));
        let start = code.mul(position(&code, threads), step);
        let vector = code.load(ty, at(0, code.sub(code.index(-(lanes as i64)), start)));
        let reversed = (0..lanes).rev().map(|lane| code.shuffle(vector, vector, [lane]));
        code.store(at(1, start), code.pure(ty, Pure::Pack(reversed.collect())));
        let code = compile(backend, code, vec![kernel::Slot::Buffer; 2]);

        let values: Vec<u64> = (0..(2 * threads * lanes) as u64).collect();
        let bytes = values.len() * dtype.size();
        let (from, to) = (upload(backend, dtype, &values), backend.allocate(bytes).unwrap());
        let slots = [Slot::Buffer(&*from, bytes as i64), Slot::Buffer(&*to, 0)];
        // SAFETY: each buffer has a vector for each thread.
        unsafe { backend.launch(&*code, 2, &slots) }.unwrap();
        assert!(download(backend, dtype, &*to, values.len()).iter().eq(values.iter().rev()));
    }
}

/// Under a mask, in a branch or past a loop's last turn, at an address that all threads share and that
/// no system has mapped.
pub fn skipped_loads_touch_nothing(backend: &dyn Backend) {
    const FAR: i64 = 1 << 57;
    let (ty, threads) = (Type::scalar(Int64), backend.gpu().threads);
    let code = Builder::for_workgroup(threads, Int64);
    let [far, one] = [2, 3].map(|slot| code.pure(ty, Pure::Argument(slot)));
    let (thread, zero) = (code.thread()[1], code.index(0));
    let mut sum = zero;
    for never in [thread, one].map(|x| code.compare(Comparison::Lt, far, x)) {
        sum = code.add(sum, code.load(ty, Access { mask: Some(never), ..at(0, far) }));
        let load = || Values::from_elem(code.load(ty, at(0, far)), 1);
        sum = code.add(sum, code.when(never, false, &[zero], load)[0]);
    }
    for end in [zero, thread].map(|x| code.binary(Binary::Min, code.add(x, one), one)) {
        sum = code.count([zero, end], code.index(1), &[sum], |turn, sum| {
            Values::from_elem(code.add(sum[0], code.load(ty, at(0, code.mul(turn, far)))), 1)
        })[0];
    }
    code.store(at(1, thread), sum);
    let layout = [[kernel::Slot::Buffer; 2], [kernel::Slot::Scalar(Int64); 2]].concat();
    let code = compile(backend, code, layout);

    let (from, to) = (upload(backend, Int64, &[21]), backend.allocate(8 * threads).unwrap());
    let slots =
        [Slot::Buffer(&*from, 0), Slot::Buffer(&*to, 0), Slot::Scalar(FAR as u64), Slot::Scalar(1)];
    // SAFETY: the only loads that a thread reaches are of the first element.
    unsafe { backend.launch(&*code, 1, &slots) }.unwrap();
    assert_eq!(download(backend, Int64, &*to, threads), vec![42; threads]);
}

/// Some drivers end a loop after 65,535 turns.
pub fn long_loops_run_to_their_end(backend: &dyn Backend) {
    let turns = 200_000;
    let step = |x: u32, at: u32| x.wrapping_mul(3) ^ at;
    let results = map(backend, &[(Int32, vec![turns.into()])], |code, x| {
        let state = code.count([code.index(0), x[0]], code.index(1), x, |at, state| {
            Values::from_elem(code.binary(Binary::Xor, code.mul(state[0], code.index(3)), at), 1)
        });
        state.to_vec()
    });
    assert_eq!(results[0], [u64::from((0..turns).fold(turns, step))]);
}

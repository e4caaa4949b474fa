//! Runs a workgroup's threads as fibres, each until it must meet others.
//!
//! One subgroup goes as far as it can before the next starts, so a missing barrier shows.

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use std::sync::Mutex;

/// A meeting of the whole workgroup. All others are of one subgroup.
pub const BARRIER: u32 = 0;
/// Each thread is given the `value` of the `lane` that it names.
pub const SHUFFLE: u32 = 1;
/// Each thread is given everyone's `value`, as bits.
pub const BALLOT: u32 = 2;

const WIDEST: usize = 64;

/// What a thread brings to a meeting.
#[derive(Clone, Copy)]
pub struct Request {
    /// Which kind it is.
    pub meeting: u32,
    /// Its operand, or the address of several.
    pub value: u64,
    lane: u32,
}

/// A thread's way to meet others: it calls `give_way` with `host` and the fields of a request.
#[repr(C)]
pub struct Fibre<'a> {
    host: &'a Yielder<u64, Request>,
    give_way: extern "C" fn(&Yielder<u64, Request>, u32, u64, u32) -> u64,
}

type Thread = Coroutine<u64, Request, ()>;

static SPARE_STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());

extern "C" fn give_way(host: &Yielder<u64, Request>, meeting: u32, value: u64, lane: u32) -> u64 {
    host.suspend(Request { meeting, value, lane })
}

/// Runs `body` for each of the `threads`, in subgroups of `width`. `hold` deals with the meetings
/// that have no name here.
pub fn run(
    [threads, width]: [usize; 2],
    body: impl Fn(u32, &Fibre) + Copy + 'static,
    hold: &dyn Fn(&[Request]),
) {
    let start = |thread, stack| {
        Thread::with_stack(stack, move |host, _| body(thread, &Fibre { host, give_way }))
    };
    let mut threads: Vec<Thread> = {
        let mut spare = SPARE_STACKS.lock().unwrap();
        (0..threads as u32).map(|thread| start(thread, spare.pop().unwrap_or_default())).collect()
    };
    loop {
        let waiting: Vec<bool> =
            threads.chunks_mut(width).map(|subgroup| reaches_a_barrier(subgroup, hold)).collect();
        insist_on_agreement(waiting.iter().all(|&is_waiting| is_waiting == waiting[0]));
        if !waiting[0] {
            break;
        }
    }
    SPARE_STACKS.lock().unwrap().extend(threads.into_iter().map(Thread::into_stack));
}

/// Runs a subgroup up to its next barrier or its end.
fn reaches_a_barrier(subgroup: &mut [Thread], hold: &dyn Fn(&[Request])) -> bool {
    let (mut answers, mut requests) = ([0; WIDEST], Vec::with_capacity(WIDEST));
    loop {
        requests.clear();
        let resume = |(thread, &answer): (&mut Thread, _)| thread.resume(answer).as_yield();
        requests.extend(subgroup.iter_mut().zip(&answers).filter_map(resume));
        let Some(&Request { meeting, .. }) = requests.first() else { return false };
        insist_on_agreement(
            requests.len() == subgroup.len() && requests.iter().all(|x| x.meeting == meeting),
        );
        match meeting {
            BARRIER => return true,
            SHUFFLE => (answers.iter_mut().zip(&requests))
                .for_each(|(answer, request)| *answer = requests[request.lane as usize].value),
            // Metal leaves the bits past the last lane undefined.
            BALLOT => answers.fill(requests.iter().rev().fold(!0, |bits, x| bits << 1 | x.value)),
            _ => hold(&requests),
        }
    }
}

/// A panic would have to unwind through the kernel's frames.
fn insist_on_agreement(do_agree: bool) {
    if !do_agree {
        crate::misuse("threads that must meet went different ways");
    }
}

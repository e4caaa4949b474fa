//! Runs a workgroup's threads as fibres, each until it must meet others.
//!
//! One subgroup goes as far as it can before the next starts, so a missing barrier shows.

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use std::cell::RefCell;

const WIDTH: usize = 32;

/// As in the header.
const BARRIER: u32 = 0;
const SHUFFLE: u32 = 1;

#[derive(Clone, Copy)]
pub struct Request {
    meeting: u32,
    value: u32,
    lane: u32,
}

#[repr(C)]
pub struct Fibre<'a> {
    host: &'a Yielder<u64, Request>,
    give_way: extern "C" fn(&Yielder<u64, Request>, u32, u32, u32) -> u64,
}

pub type Entry = unsafe extern "C" fn(&Fibre, *const u64, &[u32; 6]);

type Thread = Coroutine<u64, Request, ()>;

thread_local! {
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = RefCell::default();
}

extern "C" fn give_way(host: &Yielder<u64, Request>, meeting: u32, value: u32, lane: u32) -> u64 {
    host.suspend(Request { meeting, value, lane })
}

/// # Safety
/// `arguments` suit the kernel of `entry`.
pub unsafe fn run(
    entry: Entry,
    arguments: *const u64,
    [x, y, columns, rows]: [u32; 4],
    threads: usize,
) {
    let start = |thread: usize| {
        let place = [x, y, columns, rows, (thread / WIDTH) as u32, (thread % WIDTH) as u32];
        let stack = SPARE_STACKS.with_borrow_mut(Vec::pop).unwrap_or_default();
        // SAFETY: by the contract above.
        Thread::with_stack(stack, move |host, _| unsafe {
            entry(&Fibre { host, give_way }, arguments, &place)
        })
    };
    let mut threads: Vec<Thread> = (0..threads).map(start).collect();
    loop {
        let waiting: Vec<bool> = threads.chunks_mut(WIDTH).map(reaches_a_barrier).collect();
        agree(waiting.iter());
        if !waiting[0] {
            break;
        }
    }
    SPARE_STACKS.with_borrow_mut(|spare| spare.extend(threads.into_iter().map(Thread::into_stack)));
}

/// Runs a subgroup up to its next barrier or its end.
fn reaches_a_barrier(subgroup: &mut [Thread]) -> bool {
    let mut answers = [0; WIDTH];
    loop {
        let requests: Vec<Option<Request>> = subgroup
            .iter_mut()
            .zip(answers)
            .map(|(thread, x)| thread.resume(x).as_yield())
            .collect();
        agree(requests.iter().map(|request| request.map(|request| request.meeting)));
        let requests: Vec<Request> = requests.into_iter().flatten().collect();
        answers = match requests.first().map(|request| request.meeting) {
            None => return false,
            Some(BARRIER) => return true,
            Some(SHUFFLE) => {
                std::array::from_fn(|at| requests[requests[at].lane as usize].value.into())
            }
            // Metal leaves the bits past the last lane undefined.
            Some(_) => {
                [requests.iter().rev().fold(!0, |bits, x| bits << 1 | u64::from(x.value)); WIDTH]
            }
        };
    }
}

fn agree<T: PartialEq>(mut choices: impl Iterator<Item = T>) {
    let first = choices.next().unwrap();
    if choices.any(|choice| choice != first) {
        // Unwinding would have to cross the kernel's frames.
        eprintln!("threads that must meet went different ways");
        std::process::abort();
    }
}

//! Shares an operation's units of work among threads, each with scratch memory of its own.

use crate::embedding::Watch;
use crate::threads::Split;
use crate::{Error, Memory};
use std::mem::MaybeUninit;
use std::ops::Range;

/// A thread looks for signals after a slice of work this long: some hundredths of a second.
const CYCLES_A_SLICE: f64 = 5e7;

const LINE: usize = 64;

/// Who does an operation's work.
pub enum Sharing<'a> {
    /// The caller alone, since it is known to be brief.
    Alone,
    /// The threads that the policy chooses. Given a watch, they may stop part of the way.
    Threads(Option<&'a mut Watch>),
}

/// What an operation costs.
pub struct Effort {
    pub units: usize,
    pub cycles: f64,
    pub bytes: f64,
    /// For each thread, in all that it [takes](Scratch::take).
    pub scratch_bytes: usize,
}

/// Memory that one task has to itself.
#[derive(Clone)]
pub struct Scratch(*mut u8);

impl Scratch {
    /// What taking so many `bytes` uses up. The spare line keeps parts out of each other's cache sets.
    #[inline]
    pub const fn room_for(bytes: usize) -> usize {
        bytes.next_multiple_of(LINE) + LINE
    }

    /// A part that starts on a cache line.
    #[inline]
    pub fn take(&mut self, bytes: usize) -> *mut u8 {
        let rest = self.0.wrapping_add(Scratch::room_for(bytes));
        std::mem::replace(&mut self.0, rest)
    }
}

impl Sharing<'_> {
    /// Calls `task` with ranges that cover the units once. After a failure to get memory, it has not.
    #[inline]
    pub fn run(
        &mut self,
        effort: &Effort,
        task: &(impl Fn(Scratch, Range<usize>) + Sync),
    ) -> Result<(), Error> {
        #[repr(align(64))]
        struct Stack(#[expect(dead_code, reason = "it is reached by address")] [u8; 16 << 10]);
        if matches!(self, Sharing::Alone) && effort.scratch_bytes <= size_of::<Stack>() {
            let mut stack = MaybeUninit::<Stack>::uninit();
            task(Scratch(stack.as_mut_ptr().cast()), 0..effort.units);
            return Ok(());
        }
        self.run_with_memory(effort, task)
    }

    fn run_with_memory(
        &mut self,
        effort: &Effort,
        task: &(dyn Fn(Scratch, Range<usize>) + Sync),
    ) -> Result<(), Error> {
        let Effort { units, cycles, bytes, scratch_bytes } = *effort;
        let Sharing::Threads(watch) = self else {
            let scratch = Memory::scratch(scratch_bytes)?;
            task(Scratch(scratch.raw().as_ptr().cast()), 0..units);
            return Ok(());
        };
        let split = Split::of(units, cycles, bytes)?;
        let scratch = Memory::scratch(scratch_bytes * split.threads)?;
        let task = |thread: usize, units: Range<i64>| {
            let own = scratch.raw().as_ptr().cast::<u8>().wrapping_add(thread * scratch_bytes);
            task(Scratch(own), units.start as usize..units.end as usize)
        };
        let slice = (units as f64 * CYCLES_A_SLICE / cycles).max(1.0) as usize;
        match watch.as_deref_mut().filter(|_| slice < units) {
            Some(watch) => split.run_watched(slice as i64, watch, task)?,
            None => split.run(task),
        }
        Ok(())
    }
}

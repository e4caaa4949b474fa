//! Finds accesses to one location that nothing orders.
//!
//! Within a launch only a barrier orders two threads, and nothing orders two workgroups. So time is
//! cut into *phases*, a new one at each barrier and at each workgroup's start. An earlier access is
//! unordered with the present one if it is from an earlier workgroup, or from another thread in this
//! phase. For each kind of access a location keeps just the one most likely to be unordered.

use super::Fault;

/// What an access does.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Read,
    Write,
    Atomic,
}

impl Kind {
    fn name(self) -> &'static str {
        ["read", "write", "atomic update"][self as usize]
    }
}

/// A phase above [`SEVERAL`] above a thread. Zero is no access.
type Stamp = u32;

/// Set if other threads did the same in that phase.
const SEVERAL: Stamp = 1 << 8;
const PHASE: Stamp = 1 << 9;

/// The time in a launch.
#[derive(Default)]
pub struct Clock {
    now: Stamp,
    group_start: Stamp,
    /// Each workgroup so far, with its first phase.
    groups: Vec<(Stamp, u64)>,
}

impl Clock {
    pub fn start_group(&mut self, group: u64) -> Result<(), Fault> {
        self.next_phase()?;
        self.group_start = self.now;
        self.groups.push((self.now, group));
        Ok(())
    }

    pub fn next_phase(&mut self) -> Result<(), Fault> {
        let too_long = || Fault::Broken("a launch has too many barriers to simulate".into());
        self.now = self.now.checked_add(PHASE).ok_or_else(too_long)?;
        Ok(())
    }

    #[inline(always)]
    fn is_unordered(&self, earlier: Stamp, thread: u8) -> bool {
        if earlier < self.now {
            earlier != 0 && earlier < self.group_start
        } else {
            earlier != self.now | Stamp::from(thread)
        }
    }

    #[cold]
    fn describe_race(&self, present: Kind, thread: u8, kind: Kind, earlier: Stamp) -> String {
        let group = self.groups[self.groups.partition_point(|x| x.0 <= earlier) - 1].1;
        let other = match earlier as u8 {
            first if first == thread && earlier >= self.now => "another thread".into(),
            first => format!("thread {first}"),
        };
        let (present, kind) = (present.name(), kind.name());
        format!("race: this {present} and the {kind} by {other} of workgroup {group} are unordered")
    }
}

/// The accesses to one memory, for each [`Kind`]. Kinds that the kernel lacks take no room.
#[derive(Default)]
pub struct History([Vec<Stamp>; 3]);

impl History {
    /// For this many locations, and these kinds of access.
    pub fn new(locations: usize, [reads, writes, updates]: [bool; 3]) -> Result<History, Fault> {
        let stamps = |needed| super::memory::zeroed(if needed { locations } else { 0 });
        Ok(History([stamps(reads && (writes || updates))?, stamps(writes)?, stamps(updates)?]))
    }

    /// If so, the kernel only reads.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }

    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(|stamps| stamps.fill(0));
    }

    /// Notes an access, or says with which it races.
    #[inline(always)]
    pub fn note(&mut self, at: usize, kind: Kind, thread: u8, clock: &Clock) -> Result<(), String> {
        macro_rules! compare_with {
            ($($other:expr),*) => {$(
                if (kind != $other || kind == Kind::Write)
                    && let Some(&earlier) = self.0[$other as usize].get(at)
                    && clock.is_unordered(earlier, thread)
                {
                    return Err(clock.describe_race(kind, thread, $other, earlier));
                }
            )*};
        }
        compare_with!(Kind::Write, Kind::Read, Kind::Atomic);
        if let Some(kept) = self.0[kind as usize].get_mut(at) {
            if !clock.is_unordered(*kept, thread) {
                *kept = clock.now | Stamp::from(thread);
            } else if *kept >= clock.now {
                *kept |= SEVERAL;
            }
        }
        Ok(())
    }
}

//! Buffers and workgroup arrays, with every access checked.

use super::counts::Meter;
use super::races::{Clock, History, Kind};
use super::threads::Row;
use super::{Fault, Misstep, banks, pointer, statements};
use crate::DType;
use crate::kernel::{Access, Kernel, MatrixOp, Op, Place, Slot, Statement, Type};
use crate::primitive::Binary;

/// Bytes that know whether they have been written.
pub struct Memory {
    bytes: Vec<u8>,
    /// 1 for each byte that has been written.
    defined: Vec<u8>,
}

/// Its pages cost nothing until they are touched.
pub(super) fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>, Fault> {
    bytemuck::try_zeroed_vec(len)
        .map_err(|()| Fault::OutOfMemory(len.saturating_mul(size_of::<T>())))
}

impl Memory {
    /// This many undefined bytes.
    pub fn new(bytes: usize) -> Result<Memory, Fault> {
        Ok(Memory { bytes: zeroed(bytes)?, defined: zeroed(bytes)? })
    }

    /// Fills its start.
    pub fn write(&mut self, bytes: &[u8]) {
        self.bytes[..bytes.len()].copy_from_slice(bytes);
        self.defined[..bytes.len()].fill(1);
    }

    /// Copies its start, all of which must have been written.
    pub fn read(&self, bytes: &mut [u8]) -> Result<(), Fault> {
        let defined = &self.defined[..bytes.len()];
        if defined.contains(&0) {
            let first = defined.iter().take_while(|&&flag| flag != 0).count();
            return Err(Fault::Broken(format!("uninitialised read of byte {first}, by the host")));
        }
        bytes.copy_from_slice(&self.bytes[..bytes.len()]);
        Ok(())
    }
}

/// What a [`Place`] stands for in one launch.
#[derive(Clone, Copy, Default)]
pub(super) struct Pointer {
    pub memory: usize,
    /// The byte that accesses are relative to.
    pub origin: i64,
}

/// All that one launch can reach: its buffers, and then the workgroup's arrays.
pub(super) struct Memories<'a> {
    buffers: Vec<&'a mut Memory>,
    arrays: Vec<Memory>,
    slots: Vec<Pointer>,
    watches: Vec<Watch>,
    subgroup: usize,
    pub clock: Clock,
    pub meter: Meter,
    /// Whether there is no memory: every load gives zero, and accesses are only counted.
    pub is_absent: bool,
}

/// How one memory is watched for races.
struct Watch {
    /// A location has `2^shift` bytes: as many as the smallest element that the kernel accesses.
    shift: u32,
    history: History,
}

/// One statement's accesses, by all the threads that run it.
pub(super) struct Accesses<'a> {
    pub place: Place,
    pub ty: Type,
    pub threads: &'a [u8],
    pub indices: &'a Row,
    pub index_dtype: DType,
}

impl<'a> Memories<'a> {
    pub fn new(
        kernel: &Kernel,
        block: &[u64],
        buffers: Vec<&'a mut Memory>,
        subgroup: usize,
    ) -> Result<Self, Fault> {
        let arrays = kernel.workgroup.iter().flat_map(|workgroup| &workgroup.arrays);
        let arrays = arrays.map(|(dtype, len)| Memory::new(dtype.size() * len));
        let mut memories = Memories {
            buffers,
            arrays: arrays.collect::<Result<_, _>>()?,
            is_absent: false,
            ..Memories::absent(kernel, block, subgroup)
        };
        memories.watches = memories.watches_for(kernel)?;
        Ok(memories)
    }

    pub fn absent(kernel: &Kernel, block: &[u64], subgroup: usize) -> Self {
        let slots = kernel.slots.iter().zip(block).map(|(slot, &word)| match slot {
            Slot::Buffer => pointer(word),
            Slot::Scalar(_) => Pointer::default(),
        });
        let (buffers, arrays, watches, clock, meter) = Default::default();
        let slots = slots.collect();
        Memories { buffers, arrays, slots, watches, subgroup, clock, meter, is_absent: true }
    }

    fn watches_for(&self, kernel: &Kernel) -> Result<Vec<Watch>, Fault> {
        let mut uses = vec![(8, [false; 3]); self.buffers.len() + self.arrays.len()];
        let mut note = |access: Access, size: usize, kind: Kind| {
            let (smallest, kinds) = &mut uses[self.resolve(access.place).memory];
            (*smallest, kinds[kind as usize]) = (size.min(*smallest), true);
        };
        let size = |value| kernel.entry.type_of(value).dtype.size();
        for Statement { results, op } in statements(&kernel.entry.body) {
            match *op {
                Op::Load(access) | Op::LoadTiles(access, _) => {
                    note(access, size(results[0]), Kind::Read)
                }
                Op::Store(access, value) => note(access, size(value), Kind::Write),
                Op::Atomic(_, access, value) => note(access, size(value), Kind::Atomic),
                Op::Matrix(_, MatrixOp::Load(_, lines)) => {
                    note(lines.start, size(results[0]), Kind::Read)
                }
                Op::Matrix(_, MatrixOp::Store(lines, sums)) => {
                    note(lines.start, size(sums), Kind::Write)
                }
                Op::Copy([from, to], word) => {
                    note(from, word.size(), Kind::Read);
                    note(to, word.size(), Kind::Write);
                }
                _ => {}
            }
        }
        let memories = self.buffers.iter().map(|buffer| &**buffer).chain(&self.arrays);
        let watches = memories.zip(uses).map(|(memory, (smallest, kinds))| {
            let history = History::new(memory.bytes.len() / smallest, kinds)?;
            Ok(Watch { shift: smallest.ilog2(), history })
        });
        watches.collect()
    }

    fn resolve(&self, place: Place) -> Pointer {
        match place {
            Place::Buffer(slot) => self.slots[slot],
            Place::Shared(array) => Pointer { memory: self.buffers.len() + array, origin: 0 },
            Place::Scratch => unreachable!("it is for a CPU"),
        }
    }

    /// Gives `group` arrays of its own.
    pub fn start_group(&mut self, group: u64) -> Result<(), Fault> {
        self.arrays.iter_mut().for_each(|array| array.defined.fill(0));
        self.watches[self.buffers.len()..].iter_mut().for_each(|watch| watch.history.clear());
        self.meter.start_group();
        self.clock.start_group(group)
    }

    /// Reads into `lanes`, which has a row for each.
    pub fn load(&mut self, accesses: &Accesses, lanes: &[Row]) -> Result<(), Misstep> {
        let is_bool = accesses.ty.dtype == DType::Bool;
        self.visit(accesses, Kind::Read, |thread, lane, bits| {
            lanes[lane][thread].set(if is_bool { u64::from(bits != 0) } else { bits });
            bits
        })
    }

    pub fn store(&mut self, accesses: &Accesses, lanes: &[Row]) -> Result<(), Misstep> {
        self.visit(accesses, Kind::Write, |thread, lane, _| lanes[lane][thread].get())
    }

    /// Writes undefined values to one of the workgroup's arrays.
    pub fn spoil(&mut self, accesses: &Accesses) -> Result<(), Misstep> {
        let &Accesses { place: Place::Shared(array), ty, threads, indices, .. } = accesses else {
            unreachable!("copies go to the workgroup's memory")
        };
        if self.is_absent {
            return Ok(());
        }
        let conflicts = self.meter.counts.bank_conflicts;
        self.visit(accesses, Kind::Write, |_, _, bits| bits)?;
        self.meter.counts.bank_conflicts = conflicts;
        for &thread in threads {
            let start = indices[thread as usize].get() as usize * ty.dtype.size();
            self.arrays[array].defined[start..][..ty.bytes()].fill(0);
        }
        Ok(())
    }

    pub fn update(
        &mut self,
        accesses: &Accesses,
        op: Binary,
        [values, old]: [&Row; 2],
    ) -> Result<(), Misstep> {
        self.visit_sized::<4>(accesses, Kind::Atomic, |thread, _, bits| {
            old[thread].set(bits);
            op.apply(DType::UInt32, bits, values[thread].get())
        })
    }

    #[inline(always)]
    fn visit(
        &mut self,
        accesses: &Accesses,
        kind: Kind,
        replace: impl Fn(usize, usize, u64) -> u64,
    ) -> Result<(), Misstep> {
        match accesses.ty.dtype.size() {
            1 => self.visit_sized::<1>(accesses, kind, replace),
            2 => self.visit_sized::<2>(accesses, kind, replace),
            4 => self.visit_sized::<4>(accesses, kind, replace),
            _ => self.visit_sized::<8>(accesses, kind, replace),
        }
    }

    /// Checks each element's access, and gives `replace` its thread, lane and bits.
    #[inline(always)]
    fn visit_sized<const SIZE: usize>(
        &mut self,
        &Accesses { place, ty, threads, indices, index_dtype }: &Accesses,
        kind: Kind,
        replace: impl Fn(usize, usize, u64) -> u64,
    ) -> Result<(), Misstep> {
        let Pointer { memory, origin } = self.resolve(place);
        let (span, spare) = (SIZE * ty.lanes, 64 - index_dtype.bits());
        let start_of = |thread: u8| {
            let index = (indices[thread as usize].get() << spare) as i64 >> spare;
            index.saturating_mul(SIZE as i64).saturating_add(origin)
        };
        if let Place::Shared(_) = place {
            let start = |thread| start_of(thread) as usize;
            self.meter.counts.bank_conflicts +=
                banks::conflicts(threads, span, self.subgroup, start);
        } else {
            let starts = threads.iter().copied().map(start_of);
            self.meter.access((memory, kind != Kind::Read), starts, span);
        }
        if self.is_absent {
            for &thread in threads {
                (0..ty.lanes).for_each(|lane| _ = replace(thread.into(), lane, 0));
            }
            return Ok(());
        }

        let Watch { shift, history } = &mut self.watches[memory];
        let Memory { bytes, defined } = match memory.checked_sub(self.buffers.len()) {
            Some(array) => &mut self.arrays[array],
            None => &mut *self.buffers[memory],
        };
        let len = bytes.len();
        let (elements, flags) =
            (bytes.as_chunks_mut::<SIZE>().0, defined.as_chunks_mut::<SIZE>().0);
        // An element is several locations only if the kernel also accesses smaller ones.
        let (locations, is_watched) = (SIZE >> *shift, !history.is_empty());
        for &thread in threads {
            let fail = |problem| Err(Misstep { thread, problem });
            let start = start_of(thread);
            if start < 0 || start as usize + span > len {
                return fail(format!("out of bounds: {span} bytes from byte {start} of {len}"));
            }
            if start as usize & (span - 1) != 0 {
                return fail(format!("misaligned: {span} bytes from byte {start}"));
            }
            for lane in 0..ty.lanes {
                let at = start as usize / SIZE + lane;
                let mut location = at * locations;
                while is_watched && location < (at + 1) * locations {
                    if let Err(race) = history.note(location, kind, thread, &self.clock) {
                        return fail(race);
                    }
                    location += 1;
                }
                if kind != Kind::Write && flags[at] != [1; SIZE] {
                    return fail(format!("uninitialised read of byte {}", at * SIZE));
                }
                let mut word = [0; 8];
                *word.first_chunk_mut().expect("it fits") = elements[at];
                let word = replace(thread.into(), lane, u64::from_le_bytes(word)).to_le_bytes();
                if kind != Kind::Read {
                    (elements[at], flags[at]) = (*word.first_chunk().expect("it fits"), [1; SIZE]);
                }
            }
        }
        Ok(())
    }
}

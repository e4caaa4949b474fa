//! Matrix instructions, as the vendors' tables have them, and NVIDIA's loads and copies for them.
//!
//! A thread brings the address of its registers to a meeting, and finds its result there afterwards.

use crate::workgroup::{BALLOT, Request};
use crate::{faults, misuse};
use fusile_ir::DType;
use fusile_ir::kernel::Role;
use fusile_ir::kernel::simulate::matrix::{deal_tiles, listings};
use std::ops::Range;

/// `ldmatrix`. The registers are the 16 bytes at the thread's address, and are replaced.
pub const LOAD_TILES: u32 = BALLOT + 1;
pub const LOAD_TRANSPOSED_TILES: u32 = BALLOT + 2;

/// Each listed instruction has a meeting from here on. The registers are its operands, in order,
/// and the last is replaced.
const MULTIPLY: u32 = BALLOT + 3;

/// The meeting for an intrinsic, and the offset of its sums among the registers.
pub fn multiplication(intrinsic: &str) -> Option<(u32, usize)> {
    let number = listings().iter().position(|x| x.instruction.intrinsic == Some(intrinsic))?;
    Some((MULTIPLY + number as u32, operands(number)[2].start))
}

fn operands(listing: usize) -> [Range<usize>; 3] {
    let [a, b, c] = Role::ALL.map(|role| listings()[listing].instruction.fragment(role).bytes());
    [0..a, a..a + b, a + b..a + b + c]
}

/// Carries out a subgroup's meeting.
///
/// # Safety
/// Each request's value is the address of the registers that its meeting takes.
pub unsafe fn hold(requests: &[Request]) {
    let registers = |request: &Request, part: &Range<usize>| {
        // SAFETY: by the contract above, and the threads are suspended.
        unsafe {
            std::slice::from_raw_parts_mut((request.value as *mut u8).add(part.start), part.len())
        }
    };
    let gather = |part: &Range<usize>| {
        requests.iter().map(|request| &*registers(request, part)).collect::<Vec<_>>().concat()
    };
    let (part, results) = match requests[0].meeting {
        meeting @ (LOAD_TILES | LOAD_TRANSPOSED_TILES) => {
            (0..16, deal_tiles(&gather(&(0..16)), meeting == LOAD_TRANSPOSED_TILES))
        }
        meeting => {
            let listing = (meeting - MULTIPLY) as usize;
            let [a, b, c] = operands(listing);
            let mut sums = gather(&c);
            if !(faults::has("matrix")
                && listings()[listing].instruction.factors.dtype() == DType::Float16)
            {
                listings()[listing].unit().multiply_add([&gather(&a), &gather(&b)], &mut sums);
            }
            (c, sums)
        }
    };
    for (request, result) in requests.iter().zip(results.chunks(part.len())) {
        registers(request, &part).copy_from_slice(result);
    }
}

/// One thread's `cp.async`s. Each spoils its destination at once, and fills it only when awaited.
#[repr(C)]
pub struct Copies {
    start: unsafe extern "C" fn(&mut Copies, *mut u128, *const u128, u32),
    commit: extern "C" fn(&mut Copies),
    finish: unsafe extern "C" fn(&mut Copies, u32),
    /// In groups, of which the last is still open.
    under_way: Vec<Vec<(*mut u128, u128)>>,
}

impl Copies {
    pub fn new() -> Copies {
        Copies {
            start: Copies::start,
            commit: Copies::commit,
            finish: Copies::finish,
            under_way: Vec::new(),
        }
    }

    /// # Safety
    /// `to` is valid until the copy is finished, and so is `from` unless no `bytes` are read.
    unsafe extern "C" fn start(&mut self, to: *mut u128, from: *const u128, bytes: u32) {
        if !to.is_aligned() || !from.is_aligned() || !matches!(bytes, 0 | 16) {
            misuse("a cp.async that is misaligned or partial");
        }
        if self.under_way.is_empty() {
            self.under_way.push(Vec::new());
        }
        let open = self.under_way.last_mut().expect("there is a group");
        // SAFETY: by the contract above.
        unsafe {
            open.push((to, if bytes == 0 { 0 } else { from.read() }));
            to.write_bytes(0x7b, 1);
        }
    }

    extern "C" fn commit(&mut self) {
        self.under_way.resize(self.under_way.len().max(1) + 1, Vec::new());
    }

    /// Finishes the committed groups, but for the last few that are `left`.
    ///
    /// # Safety
    /// As for [`start`](Self::start).
    unsafe extern "C" fn finish(&mut self, left: u32) {
        let due = self.under_way.len().saturating_sub(left as usize + 1);
        // SAFETY: by the contract above.
        self.under_way.drain(..due).flatten().for_each(|(to, bytes)| unsafe { to.write(bytes) });
    }
}

//! Maps a kernel's object file with no LLVM, so that one from the disk runs without loading that.
//!
//! On x86-64 a kernel is some code and its constants, which refer to each other by distances. Any other object
//! is left to LLVM's linker.

use crate::os::pages::{PAGE, Pages};
use object::{
    Architecture, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget,
    SectionKind,
};

/// The executable pages of `object`, and the address of its function `name`.
pub fn link(object: &[u8], name: &str) -> Option<(Pages, *const u8)> {
    let file = object::File::parse(object)
        .ok()
        .filter(|file| file.architecture() == Architecture::X86_64)?;
    let is_loaded = |kind| matches!(kind, SectionKind::Text | SectionKind::ReadOnlyData);
    let sections = || file.sections().filter(|section| is_loaded(section.kind()));

    let (mut image, mut starts) = (Vec::new(), Vec::new());
    for section in sections() {
        image.resize(image.len().next_multiple_of(section.align().max(1) as usize), 0);
        starts.push((section.index(), image.len()));
        image.extend(section.data().ok()?);
    }
    let place = |symbol: object::Symbol| {
        let &(_, start) =
            starts.iter().find(|section| Some(section.0) == symbol.section_index())?;
        Some(start + symbol.address() as usize)
    };
    for (section, &(_, start)) in sections().zip(&starts) {
        for (offset, relocation) in section.relocations() {
            let (
                RelocationKind::Relative | RelocationKind::PltRelative,
                32,
                RelocationTarget::Symbol(symbol),
            ) = (relocation.kind(), relocation.size(), relocation.target())
            else {
                return None;
            };
            let (from, to) = (start + offset as usize, place(file.symbol_by_index(symbol).ok()?)?);
            let distance = i32::try_from(to as i64 + relocation.addend() - from as i64).ok()?;
            *image.get_mut(from..)?.first_chunk_mut()? = distance.to_le_bytes();
        }
    }
    let (entry, pages) =
        (place(file.symbol_by_name(name)?)?, Pages::map(image.len().next_multiple_of(PAGE))?);
    // SAFETY: the pages are new, and have room.
    unsafe { pages.start.as_ptr().copy_from_nonoverlapping(image.as_ptr(), image.len()) };
    let entry = pages.start.as_ptr().wrapping_add(entry).cast_const();
    pages.make_executable().then_some((pages, entry))
}

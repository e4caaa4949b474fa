//! The header of a classic file. It is written here because the libraries' writers need all a file's values at once,
//! for which the first of many ranks has no room.

use crate::files::layout::{Attributes, Layout};
use fusile::{DType, Result};
use netcdf_reader::NcAttrValue;
use std::ops::Range;

/// The most bytes of a variable, or of one record of it, in the form with 64-bit offsets.
const CDF2_VARIABLE_BYTES: usize = (1 << 32) - 4;

// The tags of the header's lists, and the codes of its types.
const DIMENSIONS: u32 = 10;
const VARIABLES: u32 = 11;
const ATTRIBUTES: u32 = 12;
const CHAR: u32 = 2;
const INT: u32 = 4;
const FLOAT: u32 = 5;
const DOUBLE: u32 = 6;

/// That of a file with no records.
pub struct Header {
    pub bytes: Vec<u8>,
    /// The size of each count in it. The form with 8 bytes is one that fewer programs read.
    width: usize,
}

impl Header {
    pub fn of(layout: &Layout) -> Result<Header> {
        let is_large =
            layout.variables.iter().any(|variable| layout.bytes(variable) > CDF2_VARIABLE_BYTES);
        let (magic, width) = if is_large { (b"CDF\x05", 8) } else { (b"CDF\x02", 4) };
        let mut header = Header { bytes: magic.to_vec(), width };
        header.count(0);
        header.list(DIMENSIONS, layout.dimensions.len());
        for (name, len) in &layout.dimensions {
            header.name(name);
            header.count(*len);
        }
        header.attributes(&layout.attributes);
        header.list(VARIABLES, layout.variables.len());
        let mut offsets = Vec::new();
        for variable in &layout.variables {
            if variable.name.is_empty() || variable.name.contains(['/', '\0']) {
                fail!(Value, "a variable of a NetCDF file cannot be called '{}'", variable.name);
            }
            header.name(&variable.name);
            header.count(variable.dimensions.len());
            variable.dimensions.iter().for_each(|&at| header.count(at));
            header.attributes(&variable.attributes);
            header.bytes.extend(
                if variable.dtype == DType::Float32 { FLOAT } else { DOUBLE }.to_be_bytes(),
            );
            header.count(layout.bytes(variable));
            offsets.push((variable, header.bytes.len()));
            header.bytes.extend(0u64.to_be_bytes());
        }
        // The records come after all else.
        offsets.sort_by_key(|(variable, _)| variable.has_records());
        let mut start = header.bytes.len() as u64;
        for (variable, at) in offsets {
            header.bytes[at..][..size_of::<u64>()].copy_from_slice(&start.to_be_bytes());
            start = start.saturating_add(layout.bytes(variable) as u64);
        }
        Ok(header)
    }

    /// The bytes that count the records.
    pub fn record_count(&self) -> Range<usize> {
        4..4 + self.width
    }

    fn count(&mut self, count: usize) {
        self.bytes.extend(&(count as u64).to_be_bytes()[size_of::<u64>() - self.width..]);
    }

    fn list(&mut self, tag: u32, len: usize) {
        self.bytes.extend(if len == 0 { 0 } else { tag }.to_be_bytes());
        self.count(len);
    }

    fn name(&mut self, name: &str) {
        self.counted(name.len(), name.as_bytes());
    }

    fn counted(&mut self, count: usize, bytes: &[u8]) {
        self.count(count);
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    fn attributes(&mut self, attributes: &Attributes) {
        self.list(ATTRIBUTES, attributes.len());
        for (name, value) in attributes {
            let (code, count, bytes) = match value {
                NcAttrValue::Chars(text) => (CHAR, text.len(), text.as_bytes().to_vec()),
                NcAttrValue::Ints(all) => {
                    (INT, all.len(), all.iter().flat_map(|x| x.to_be_bytes()).collect())
                }
                NcAttrValue::Floats(all) => {
                    (FLOAT, all.len(), all.iter().flat_map(|x| x.to_be_bytes()).collect())
                }
                NcAttrValue::Doubles(all) => {
                    (DOUBLE, all.len(), all.iter().flat_map(|x| x.to_be_bytes()).collect())
                }
                _ => unreachable!("a layout has no other kind of attribute"),
            };
            self.name(name);
            self.bytes.extend(code.to_be_bytes());
            self.counted(count, &bytes);
        }
    }
}

//! A classic or NetCDF-4 file as a dataset.

use crate::files::dataset::{Dataset, Source};
use crate::files::format_error;
use fusile::Result;
use hdf5_reader::FilterRegistry;
use ndarray::ArrayD;
use netcdf_reader::{NcFile, NcGroup, NcOpenOptions, NcSliceInfo, NcSliceInfoElem, NcVariable};
use std::ops::Range;
use std::path::Path;

/// Zstandard's number among HDF5's filters.
const ZSTANDARD: u16 = 32015;

/// The most that HDF5 allows.
const CHUNK_BYTES: usize = u32::MAX as usize;

struct File {
    file: NcFile,
    bytes: u64,
}

/// The file at `path`, which has this many `bytes`.
pub fn open(path: &Path, bytes: u64) -> Result<Dataset> {
    let mut filters = FilterRegistry::new();
    filters.register(ZSTANDARD, Box::new(|_, chunk, _| Ok(zstd::decode_all(chunk)?)));
    let options = NcOpenOptions {
        filter_registry: Some(filters),
        max_chunk_bytes: CHUNK_BYTES,
        ..Default::default()
    };
    let unreadable = |error| format_error(format_args!("is not a whole NetCDF file ({error})"));
    let file = NcFile::open_with_options(path, options).map_err(unreadable)?;
    let root = file.root_group().map_err(unreadable)?;
    let (attributes, variables) = (root.attributes.clone(), variables_in(root, ""));
    Ok(Dataset { attributes, variables, source: Box::new(File { file, bytes }) })
}

fn variables_in(group: &NcGroup, path: &str) -> Vec<NcVariable> {
    let own = group
        .variables
        .iter()
        .map(|x| NcVariable { name: format!("{path}{}", x.name), ..x.clone() });
    let inner = group.groups.iter().flat_map(|x| variables_in(x, &format!("{path}{}/", x.name)));
    own.chain(inner).collect()
}

impl Source for File {
    fn read(&self, name: &str, slab: &[Range<usize>]) -> Result<ArrayD<f64>> {
        let select = |x: &Range<usize>| NcSliceInfoElem::Slice {
            start: x.start as u64,
            end: x.end as u64,
            step: 1,
        };
        let slab = NcSliceInfo { selections: slab.iter().map(select).collect() };
        self.file.read_variable_slice_as_f64(name, &slab).map_err(format_error)
    }

    fn capacity(&self) -> Option<usize> {
        self.file.as_classic().map(|_| self.bytes as usize)
    }
}

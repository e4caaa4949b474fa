//! The JSON documents of a store in Zarr's format 3, as xarray expects them.

use crate::files::layout::{Attributes, Layout, Variable};
use netcdf_reader::NcAttrValue;
use serde_json::{Map, Value, json};

/// The name of each group's and array's document.
pub const DOCUMENT: &str = "zarr.json";

/// The most bytes in a chunk before it is compressed.
const CHUNK_BYTES: usize = 2 << 20;

/// The document of `variable`, with no records.
pub fn of_array(layout: &Layout, variable: &Variable) -> Value {
    let (names, shape): (Vec<_>, Vec<_>) =
        variable.dimensions.iter().map(|&at| layout.dimensions[at].clone()).unzip();
    let chunk_shape = chunk_shape(layout, variable);
    json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": variable.dtype.to_string(),
        "chunk_grid": { "name": "regular", "configuration": { "chunk_shape": chunk_shape } },
        "chunk_key_encoding": { "name": "default", "configuration": { "separator": "/" } },
        "fill_value": "NaN",
        "codecs": [
            { "name": "bytes", "configuration": { "endian": "little" } },
            { "name": "zstd", "configuration": { "level": 1, "checksum": true } },
        ],
        "attributes": of_attributes(&variable.attributes),
        "dimension_names": names,
    })
}

/// The document of the store. It repeats those of its `arrays`, so xarray needs to read no other.
pub fn of_group(attributes: &Value, arrays: Map<String, Value>) -> Value {
    json!({
        "zarr_format": 3,
        "node_type": "group",
        "attributes": attributes,
        "consolidated_metadata": { "kind": "inline", "must_understand": false, "metadata": arrays },
    })
}

pub fn of_attributes(attributes: &Attributes) -> Value {
    let value = |value: &NcAttrValue| match value {
        NcAttrValue::Ints(one) if one.len() == 1 => json!(one[0]),
        NcAttrValue::Doubles(one) if one.len() == 1 => json!(one[0]),
        NcAttrValue::Chars(text) => json!(text),
        numbers => json!(numbers.as_f64_vec()),
    };
    // The array's own fill value says that NaN is missing.
    attributes
        .iter()
        .filter(|entry| entry.0 != "_FillValue")
        .map(|(name, given)| (name, value(given)))
        .collect()
}

/// The shape of `variable`, with its longest axes halved until it is small enough. So a rank's part has whole chunks
/// of its own, and they are the same for any number of ranks.
pub fn chunk_shape(layout: &Layout, variable: &Variable) -> Vec<usize> {
    let mut shape = layout.shape(variable);
    while shape.iter().copied().fold(variable.dtype.size(), usize::saturating_mul) > CHUNK_BYTES {
        let longest = shape.iter_mut().max().expect("one element is small enough");
        *longest = longest.div_ceil(2);
    }
    shape.into_iter().map(|len| len.max(1)).collect()
}

//! A Zarr store of format 2 or 3 as a dataset, by xarray's conventions.

use super::{Array, on_threads, subset};
use crate::files::dataset::{Dataset, Source};
use crate::files::{FORMAT, TIME, format_error, io_error};
use base64::prelude::{BASE64_STANDARD, Engine};
use fusile::Result;
use ndarray::ArrayD;
use netcdf_reader::{NcAttrValue, NcAttribute, NcDimension, NcType, NcVariable};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use zarrs::array::{ArrayCreateError, ArrayMetadata, DataType};
use zarrs::filesystem::FilesystemStore;
use zarrs::group::Group;
use zarrs::node::NodeMetadata;

struct Arrays(BTreeMap<String, Array>);

pub fn open(path: &Path) -> Result<Dataset> {
    let unreadable = |error: &dyn std::fmt::Display| {
        format_error(format_args!("is not a whole Zarr store ({error})"))
    };
    let storage = Arc::new(FilesystemStore::new(path).map_err(io_error)?);
    let root = Group::open(storage.clone(), "/").map_err(|error| unreadable(&error))?;
    let mut arrays = BTreeMap::new();
    for (path, node) in root.traverse().map_err(|error| unreadable(&error))? {
        let (name, NodeMetadata::Array(metadata)) = (&path.as_str()[1..], node) else { continue };
        match Array::new_with_metadata(storage.clone(), path.as_str(), metadata) {
            Ok(array) => drop(arrays.insert(name.to_string(), array)),
            // It holds no numbers.
            Err(ArrayCreateError::DataTypeCreateError(_)) => {}
            Err(error @ ArrayCreateError::CodecsCreateError(_)) => {
                fail!(Format, "'{name}': {error}. Only Zstandard, gzip and zlib are.")
            }
            Err(error) => fail!(Format, "'{name}': {error}"),
        }
    }
    let mut variables =
        Vec::from_iter(arrays.iter().filter_map(|(name, array)| variable(name, array)));
    // A writer lengthens the fields before `time`, which commits the record.
    if let (true, Some(&[count])) =
        (root.attributes().contains_key(FORMAT.0), arrays.get(TIME).map(Array::shape))
    {
        let dimensions = variables.iter_mut().flat_map(|variable| &mut variable.dimensions);
        dimensions
            .filter(|dimension| dimension.name == TIME)
            .for_each(|time| time.size = time.size.min(count));
    }
    Ok(Dataset {
        attributes: attributes(root.attributes()),
        variables,
        source: Box::new(Arrays(arrays)),
    })
}

/// Makes what depends on the type of an array's elements, from a list of the types.
macro_rules! numeric_types {
    ($($zarr:ident $netcdf:ident $rust:ty),*) => {
        fn netcdf_type(array: &Array) -> Option<NcType> {
            match array.data_type() {
                $(DataType::$zarr => Some(NcType::$netcdf),)*
                DataType::Bool => Some(NcType::UByte),
                _ => None,
            }
        }

        fn numbers(array: &Array, slab: &[Range<usize>]) -> Result<Vec<f64>, zarrs::array::ArrayError> {
            let part = subset(slab.iter().cloned());
            Ok(match array.data_type() {
                $(DataType::$zarr => {
                    array.retrieve_array_subset_elements::<$rust>(&part)?.into_iter().map(|x| x as f64).collect()
                })*
                _ => array.retrieve_array_subset_elements::<bool>(&part)?.into_iter().map(f64::from).collect(),
            })
        }
    };
}

numeric_types! {
    Int8 Byte i8, Int16 Short i16, Int32 Int i32, Int64 Int64 i64,
    UInt8 UByte u8, UInt16 UShort u16, UInt32 UInt u32, UInt64 UInt64 u64,
    Float32 Float f32, Float64 Double f64
}

impl Source for Arrays {
    fn read(&self, name: &str, slab: &[Range<usize>]) -> Result<ArrayD<f64>> {
        let numbers = on_threads(|| numbers(&self.0[name], slab).map_err(format_error))?;
        ArrayD::from_shape_vec(Vec::from_iter(slab.iter().map(Range::len)), numbers)
            .map_err(format_error)
    }
}

fn variable(name: &str, array: &Array) -> Option<NcVariable> {
    let dimension = |(at, &size): (usize, &u64)| {
        let noted = || Some(array.attributes().get("_ARRAY_DIMENSIONS")?.get(at)?.as_str()?.into());
        let stated = array.dimension_names().as_ref().and_then(|names| names[at].clone());
        let name: String = stated.or_else(noted).unwrap_or_else(|| format!("dim_{at}"));
        NcDimension { is_unlimited: name == TIME, name, size }
    };
    let mut attributes = attributes(array.attributes());
    attributes.retain(|attribute| attribute.name != "_FillValue");
    // With NaN for none, the netCDF library's default does not apply.
    let value = NcAttrValue::Doubles(vec![missing_value(array).unwrap_or(f64::NAN)]);
    attributes.push(NcAttribute { name: "_FillValue".into(), value });
    Some(NcVariable {
        name: name.into(),
        dimensions: array.shape().iter().enumerate().map(dimension).collect(),
        dtype: netcdf_type(array)?,
        attributes,
        data_offset: 0,
        _data_size: 0,
        is_record_var: false,
        record_size: 0,
    })
}

/// xarray keeps it as the fill value in format 2. In format 3 it is an attribute, a float in base 64.
fn missing_value(array: &Array) -> Option<f64> {
    match (array.attributes().get("_FillValue"), array.metadata()) {
        (Some(Value::String(text)), _) => {
            Some(f64::from_le_bytes(BASE64_STANDARD.decode(text).ok()?.try_into().ok()?))
        }
        (Some(number), _) => number.as_f64(),
        (None, ArrayMetadata::V2(metadata)) => {
            serde_json::to_value(&metadata.fill_value).ok()?.as_f64()
        }
        (None, ArrayMetadata::V3(_)) => None,
    }
}

fn attributes(all: &Map<String, Value>) -> Vec<NcAttribute> {
    let value = |value: &Value| {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let integers =
            || items.iter().map(Value::as_i64).collect::<Option<_>>().map(NcAttrValue::Int64s);
        let floats =
            || items.iter().map(Value::as_f64).collect::<Option<_>>().map(NcAttrValue::Doubles);
        value.as_str().map(|text| NcAttrValue::Chars(text.into())).or_else(integers).or_else(floats)
    };
    all.iter()
        .filter_map(|(name, given)| Some(NcAttribute { name: name.clone(), value: value(given)? }))
        .collect()
}

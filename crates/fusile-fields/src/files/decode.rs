//! What a variable's stored numbers mean, by the conventions that the netCDF library follows.

use ndarray::ArrayD;
use netcdf_reader::masked::MaskParams;
use netcdf_reader::unpack::{SignParams, UnpackParams};
use netcdf_reader::{NcAttrValue, NcType, NcVariable};

/// Unpacks `values`, which are some of `variable`'s, and makes the missing ones NaN.
pub fn decode(variable: &NcVariable, values: &mut ArrayD<f64>) {
    if let Some(sign) = SignParams::from_variable(variable) {
        sign.apply(values);
    }
    // `netcdf-reader` masks only by attributes.
    if let (None, Some(fill)) = (variable.attribute("_FillValue"), default_fill(&variable.dtype)) {
        values.mapv_inplace(|value| if value == fill { f64::NAN } else { value });
    }
    if let Some(mut mask) = MaskParams::from_variable(variable) {
        if !heeds_valid_range(variable) {
            (mask.valid_min, mask.valid_max) = (None, None);
        }
        mask.apply(values);
    }
    if let Some(packing) = UnpackParams::from_variable(variable) {
        packing.apply(values);
    }
}

/// A coordinate has no missing values, whatever range it claims. And some archives, such as NCEP's,
/// give packed integers a range in floats, which is that of the unpacked values.
fn heeds_valid_range(variable: &NcVariable) -> bool {
    let is_float = |name| {
        let value = variable.attribute(name).map(|attribute| &attribute.value);
        matches!(value, Some(NcAttrValue::Floats(_) | NcAttrValue::Doubles(_)))
    };
    let is_unpacked = !matches!(variable.dtype, NcType::Float | NcType::Double)
        && UnpackParams::from_variable(variable).is_some()
        && ["valid_range", "valid_min", "valid_max"].into_iter().any(is_float);
    !variable.is_coordinate_variable() && !is_unpacked
}

/// What the netCDF library leaves in a cell that was never written.
fn default_fill(dtype: &NcType) -> Option<f64> {
    Some(match dtype {
        NcType::Byte => (-i8::MAX).into(),
        NcType::Short => (-i16::MAX).into(),
        NcType::Int => (-i32::MAX).into(),
        NcType::Int64 => (1 - i64::MAX) as f64,
        NcType::UByte => u8::MAX.into(),
        NcType::UShort => u16::MAX.into(),
        NcType::UInt => u32::MAX.into(),
        NcType::UInt64 => (u64::MAX - 1) as f64,
        NcType::Float | NcType::Double => 9.969_209_968_386_869e36,
        _ => return None,
    })
}

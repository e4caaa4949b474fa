//! Asks a device for its cooperative matrices.

use super::instance::Instance;
use ash::khr::cooperative_matrix;
use ash::vk::{self, ComponentTypeKHR as Component, TRUE};
use fusile_compiler::MatrixCore;
use fusile_ir::{DType, Format};

/// Those that `device` offers to subgroups of `lanes`, and that schedules can use. The deepest come
/// first.
pub fn offered(instance: &Instance, device: vk::PhysicalDevice, lanes: usize) -> Vec<MatrixCore> {
    // SAFETY: the device is this instance's.
    let extensions = unsafe { instance.raw.enumerate_device_extension_properties(device) };
    let is_ours =
        |x: &vk::ExtensionProperties| x.extension_name_as_c_str() == Ok(cooperative_matrix::NAME);
    if !extensions.unwrap_or_default().iter().any(is_ours) {
        return Vec::new();
    }
    let mut own = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default();
    let mut f12 = vk::PhysicalDeviceVulkan12Features::default();
    let mut features =
        vk::PhysicalDeviceFeatures2::default().push_next(&mut own).push_next(&mut f12);
    let functions = cooperative_matrix::Instance::new(&instance.entry, &instance.raw);
    // SAFETY: the device has Vulkan 1.3 and the extension.
    let all = unsafe {
        instance.raw.get_physical_device_features2(device, &mut features);
        functions.get_physical_device_cooperative_matrix_properties(device).unwrap_or_default()
    };
    let usable = |x: &vk::CooperativeMatrixPropertiesKHR| {
        let factors = match [x.a_type, x.b_type, x.c_type, x.result_type] {
            [Component::FLOAT16, Component::FLOAT16, Component::FLOAT32, Component::FLOAT32] => {
                DType::Float16
            }
            [Component::SINT8, Component::SINT8, Component::SINT32, Component::SINT32] => {
                DType::Int8
            }
            _ => return None,
        };
        let is_plain = x.scope == vk::ScopeKHR::SUBGROUP && x.saturating_accumulation != TRUE;
        let shape = [x.m_size, x.n_size, x.k_size].map(|len| len as usize);
        MatrixCore::cooperative(Format::Of(factors), shape, lanes).filter(|_| is_plain)
    };
    let is_enabled = own.cooperative_matrix & f12.shader_float16 == TRUE;
    let mut cores: Vec<MatrixCore> = all.iter().filter(|_| is_enabled).filter_map(usable).collect();
    cores.sort_by_key(|core| std::cmp::Reverse(core.instruction.shape[2]));
    cores
}

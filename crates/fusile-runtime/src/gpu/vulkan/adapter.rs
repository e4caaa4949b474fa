//! What a physical device offers, and whether that is enough.

use super::instance::{INSTALL_A_DRIVER, Instance};
use super::process;
use crate::Error;
use ash::vk::{self, TRUE};
use fusile_compiler::{Gpu, Target};

/// Earlier versions end long loops in silence, and fold away NaN.
const OLDEST_LAVAPIPE: u32 = 25;

#[derive(Clone, Default)]
pub struct Adapter {
    pub raw: vk::PhysicalDevice,
    pub name: String,
    pub driver: String,
    pub queue_family: u32,
    properties: vk::PhysicalDeviceProperties,
    offers: Offers,
}

/// Plain copies of what the driver reports.
#[derive(Clone, Default)]
struct Offers {
    is_lavapipe: bool,
    /// The first of the features that kernels need that it does not have.
    missing: Option<&'static str>,
    has_float64: bool,
    keeps_subnormals: [bool; 2],
    subgroup: Option<u32>,
    chooses_subgroup: bool,
    most_threads: u32,
    largest_buffer: u64,
    has_budget: bool,
}

impl Adapter {
    /// At least one, best first.
    pub fn all(instance: &Instance) -> Result<Vec<Adapter>, Error> {
        // SAFETY: the instance is alive.
        let found = unsafe { instance.raw.enumerate_physical_devices() }.unwrap_or_default();
        let mut adapters: Vec<_> = found.iter().map(|&raw| Adapter::new(instance, raw)).collect();
        adapters.sort_by_key(Adapter::rank);
        if adapters.is_empty() {
            return Err(Error::Device(format!("Vulkan has no device. {INSTALL_A_DRIVER}.")));
        }
        Ok(adapters)
    }

    fn new(instance: &Instance, raw: vk::PhysicalDevice) -> Adapter {
        // SAFETY: the device is this instance's.
        let (properties, families) = unsafe {
            let families = instance.raw.get_physical_device_queue_family_properties(raw);
            (instance.raw.get_physical_device_properties(raw), families)
        };
        let name = properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into();
        // Work in the queue that draws the desktop would hold that up.
        let has = |family: usize, flags| families[family].queue_flags.contains(flags);
        let computing = (0..families.len()).filter(|&family| has(family, vk::QueueFlags::COMPUTE));
        let family = computing.min_by_key(|&family| has(family, vk::QueueFlags::GRAPHICS));
        let queue_family = family.unwrap_or(0) as u32;
        let mut adapter = Adapter { raw, name, queue_family, properties, ..Adapter::default() };
        adapter.offers.is_lavapipe = adapter.name.starts_with("llvmpipe");
        adapter.offers.missing = match family {
            _ if properties.api_version < vk::API_VERSION_1_3 => Some("Vulkan 1.3"),
            None => Some("a compute queue"),
            Some(_) => adapter.survey(instance),
        };
        adapter
    }

    /// Notes what a Vulkan 1.3 device offers, and names what it lacks.
    fn survey(&mut self, instance: &Instance) -> Option<&'static str> {
        let mut p11 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut p12 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut p13 = vk::PhysicalDeviceVulkan13Properties::default();
        let mut f11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut f12 = vk::PhysicalDeviceVulkan12Features::default();
        let properties = vk::PhysicalDeviceProperties2::default();
        let mut properties = properties.push_next(&mut p11).push_next(&mut p12).push_next(&mut p13);
        let mut features =
            vk::PhysicalDeviceFeatures2::default().push_next(&mut f11).push_next(&mut f12);
        // SAFETY: the device is this instance's, and its version has all these structures.
        unsafe {
            instance.raw.get_physical_device_properties2(self.raw, &mut properties);
            instance.raw.get_physical_device_features2(self.raw, &mut features);
        }
        let f10 = features.features;
        let [driver, version] = [p12.driver_name_as_c_str(), p12.driver_info_as_c_str()]
            .map(|text| text.unwrap_or_default().to_string_lossy());
        self.driver = format!("{driver} {version}");

        let (offers, limits) = (&mut self.offers, &self.properties.limits);
        let ieee = [
            p12.shader_signed_zero_inf_nan_preserve_float32 & p12.shader_rounding_mode_rte_float32,
            p12.shader_signed_zero_inf_nan_preserve_float64 & p12.shader_rounding_mode_rte_float64,
        ];
        offers.has_float64 = f10.shader_float64 & ieee[1] == TRUE;
        let keeps = [p12.shader_denorm_preserve_float32, p12.shader_denorm_preserve_float64];
        let is_tied = p12.denorm_behavior_independence == vk::ShaderFloatControlsIndependence::NONE;
        offers.keeps_subnormals = keeps.map(|x| x == TRUE && !(is_tied && keeps[0] != keeps[1]));

        let compute = vk::ShaderStageFlags::COMPUTE;
        let (least, most) = (p13.min_subgroup_size, p13.max_subgroup_size);
        offers.chooses_subgroup = p13.required_subgroup_size_stages.contains(compute);
        let width = if offers.chooses_subgroup { p11.subgroup_size.min(64) } else { most };
        let is_fixed = offers.chooses_subgroup || least == most;
        offers.subgroup = Some(width).filter(|&x| is_fixed && (least.max(4)..=64).contains(&x));
        offers.most_threads = (limits.max_compute_work_group_invocations)
            .min(limits.max_compute_work_group_size[0])
            .min(width.saturating_mul(p13.max_compute_workgroup_subgroups));
        offers.largest_buffer = p13.max_buffer_size.min(p11.max_memory_allocation_size);

        // SAFETY: the device is this instance's.
        let extensions = unsafe { instance.raw.enumerate_device_extension_properties(self.raw) };
        let is_budget = |x: &vk::ExtensionProperties| {
            x.extension_name_as_c_str() == Ok(ash::ext::memory_budget::NAME)
        };
        offers.has_budget = extensions.unwrap_or_default().iter().any(is_budget);

        let among_lanes = vk::SubgroupFeatureFlags::BALLOT | vk::SubgroupFeatureFlags::SHUFFLE;
        let needs = [
            ("shaderInt64", f10.shader_int64 == TRUE),
            ("shaderInt16", f10.shader_int16 == TRUE),
            ("shaderInt8", f12.shader_int8 == TRUE),
            ("storageBuffer16BitAccess", f11.storage_buffer16_bit_access == TRUE),
            ("storageBuffer8BitAccess", f12.storage_buffer8_bit_access == TRUE),
            ("bufferDeviceAddress", f12.buffer_device_address == TRUE),
            ("vulkanMemoryModel", f12.vulkan_memory_model == TRUE),
            ("IEEE rounding, infinities and NaN for float32", ieee[0] == TRUE),
            (
                "subgroup ballots and shuffles",
                p11.subgroup_supported_operations.contains(among_lanes),
            ),
            ("subgroups of a fixed size from 4 to 64", offers.subgroup.is_some()),
            ("workgroups of 128 threads", offers.most_threads >= 128),
        ];
        needs.into_iter().find(|need| !need.1).map(|need| need.0)
    }

    fn rank(&self) -> (bool, usize) {
        use vk::PhysicalDeviceType as Type;
        let order = [Type::DISCRETE_GPU, Type::INTEGRATED_GPU, Type::VIRTUAL_GPU];
        let place = order.iter().position(|&kind| kind == self.properties.device_type);
        (self.gpu().is_err(), place.unwrap_or(order.len()))
    }

    /// Whether its memory is the host's.
    pub fn is_unified(&self) -> bool {
        use vk::PhysicalDeviceType as Type;
        [Type::INTEGRATED_GPU, Type::CPU].contains(&self.properties.device_type)
    }

    /// Whether its kernels run on the host's processors.
    pub fn is_software(&self) -> bool {
        self.properties.device_type == vk::PhysicalDeviceType::CPU
    }

    pub fn chooses_subgroup(&self) -> bool {
        self.offers.chooses_subgroup
    }

    pub fn largest_buffer(&self) -> u64 {
        self.offers.largest_buffer
    }

    /// The bytes that this process may have in the heap that holds arrays, and those that it has. Only a
    /// driver that has a budget knows the second.
    pub fn budget(&self, instance: &Instance) -> (u64, Option<u64>) {
        let mut budgets = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut properties = vk::PhysicalDeviceMemoryProperties2::default();
        if self.offers.has_budget {
            properties = properties.push_next(&mut budgets);
        }
        // SAFETY: the device is this instance's, and has the extension if it is asked about.
        unsafe { instance.raw.get_physical_device_memory_properties2(self.raw, &mut properties) };
        let memory = properties.memory_properties;
        // An integrated GPU may call only a small part of the host's memory its own.
        let rank = |&(_, heap): &(usize, &vk::MemoryHeap)| {
            (
                !self.is_unified() && heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL),
                heap.size,
            )
        };
        let heaps = memory.memory_heaps_as_slice().iter().enumerate();
        let (at, heap) = heaps.max_by_key(rank).expect("it has a heap");
        match self.offers.has_budget {
            true => (budgets.heap_budget[at], Some(budgets.heap_usage[at])),
            // The display and the driver have some too.
            false => (heap.size - heap.size / 8, None),
        }
    }

    /// What it promises, or why that is too little.
    pub fn gpu(&self) -> Result<Gpu, String> {
        let offers = &self.offers;
        // Mesa 22 gives no version of its own here.
        let mesa = vk::api_version_major(self.properties.driver_version);
        if offers.is_lavapipe && mesa < OLDEST_LAVAPIPE {
            return Err(format!(
                "lavapipe from before Mesa {OLDEST_LAVAPIPE} gives wrong results. {INSTALL_A_DRIVER}."
            ));
        }
        if let Some(feature) = offers.missing {
            return Err(format!("it lacks {feature}. A newer driver may have it."));
        }
        let mut gpu = Gpu {
            subgroup: offers.subgroup.expect("nothing is missing") as usize,
            threads: if offers.most_threads >= 256 { 256 } else { 128 },
            shared_bytes: self.properties.limits.max_compute_shared_memory_size as usize,
            keeps_subnormals: offers.keeps_subnormals,
            strays_on_uniform_loads: offers.is_lavapipe,
            // Vulkan does not promise it, but this driver's workgroups run on the system's threads.
            has_forward_progress: offers.is_lavapipe,
            ..Gpu::of(Target::Spirv)
        };
        gpu.abilities.has_float64 = offers.has_float64;
        // It uses the CPU's own instructions. No other driver is known to round correctly.
        gpu.abilities.rounds_quotients = offers.is_lavapipe;
        Ok(gpu)
    }

    pub fn create_device(
        &self,
        instance: &Instance,
        gpu: &Gpu,
    ) -> Result<LogicalDevice, vk::Result> {
        let f10 = vk::PhysicalDeviceFeatures::default()
            .shader_int64(true)
            .shader_int16(true)
            .shader_float64(gpu.abilities.has_float64);
        let mut f11 =
            vk::PhysicalDeviceVulkan11Features::default().storage_buffer16_bit_access(true);
        let has_matrices = !gpu.matrix_cores.is_empty();
        let mut f12 = vk::PhysicalDeviceVulkan12Features::default()
            .shader_float16(has_matrices)
            .shader_int8(true)
            .storage_buffer8_bit_access(true)
            .buffer_device_address(true)
            .vulkan_memory_model(true)
            .timeline_semaphore(true);
        let mut f13 = vk::PhysicalDeviceVulkan13Features::default()
            .subgroup_size_control(true)
            .compute_full_subgroups(true);
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(self.queue_family)
            .queue_priorities(&[1.0])];
        let info =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&f10);
        let mut info = info.push_next(&mut f11).push_next(&mut f12).push_next(&mut f13);
        let mut matrices =
            vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default().cooperative_matrix(true);
        let extensions = [ash::khr::cooperative_matrix::NAME.as_ptr()];
        if has_matrices {
            info = info.enabled_extension_names(&extensions).push_next(&mut matrices);
        }
        // SAFETY: each feature was surveyed, or is one that Vulkan 1.3 demands.
        unsafe { instance.raw.create_device(self.raw, &info, None) }.map(LogicalDevice)
    }
}

/// An open device, which must outlive whatever is made from it.
pub struct LogicalDevice(ash::Device);

impl std::ops::Deref for LogicalDevice {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.0
    }
}

impl Drop for LogicalDevice {
    fn drop(&mut self) {
        if process::owns_devices() {
            // SAFETY: its owner has waited for it, and uses none of its objects again.
            unsafe { self.0.destroy_device(None) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use vk::PhysicalDeviceType as Type;

    fn adapter(kind: Type, offers: Offers, driver_version: u32) -> Adapter {
        let properties = vk::PhysicalDeviceProperties::default().device_type(kind);
        let offers = Offers { subgroup: Some(32), ..offers };
        Adapter {
            properties: properties.driver_version(driver_version),
            offers,
            ..Adapter::default()
        }
    }

    #[test]
    fn old_lavapipe_is_refused_by_name() {
        let lavapipe = |version| {
            adapter(Type::CPU, Offers { is_lavapipe: true, ..Offers::default() }, version).gpu()
        };
        for old in [1, vk::make_api_version(0, 24, 3, 0)] {
            assert!(lavapipe(old).unwrap_err().starts_with("lavapipe from before Mesa 25"));
        }
        assert!(lavapipe(vk::make_api_version(0, 25, 0, 7)).is_ok());
    }

    #[test]
    fn usable_discrete_cards_come_first() {
        let lacking = Offers { missing: Some("shaderInt8"), ..Offers::default() };
        let lacking = adapter(Type::DISCRETE_GPU, lacking, 0);
        assert_eq!(lacking.gpu().unwrap_err(), "it lacks shaderInt8. A newer driver may have it.");
        let kinds = [Type::DISCRETE_GPU, Type::INTEGRATED_GPU, Type::CPU];
        let [a, b, c] = kinds.map(|kind| adapter(kind, Offers::default(), 0).rank());
        assert!(a < b && b < c && c < lacking.rank());
    }
}

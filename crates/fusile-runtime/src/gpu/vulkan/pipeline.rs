//! Turns kernels into compute pipelines.

use super::Device;
use crate::Error;
use ash::vk;
use fusile_compiler::{Gpu, spirv};
use fusile_ir::kernel::Kernel;

/// The layout that all of a device's pipelines have: push constants, and nothing else.
pub fn layout(device: &ash::Device, gpu: &Gpu) -> Result<vk::PipelineLayout, vk::Result> {
    let arguments = [vk::PushConstantRange::default()
        .stage_flags(vk::ShaderStageFlags::COMPUTE)
        .size(gpu.argument_bytes as u32)];
    let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&arguments);
    // SAFETY: every device has this much room for push constants.
    unsafe { device.create_pipeline_layout(&layout, None) }
}

impl Device {
    pub(super) fn compile(&self, kernel: &Kernel, gpu: &Gpu) -> Result<vk::Pipeline, Error> {
        self.health.status()?;
        self.create_pipeline(&spirv::module(kernel, gpu), gpu.subgroup)
    }

    fn create_pipeline(&self, words: &[u32], subgroup: usize) -> Result<vk::Pipeline, Error> {
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: the words are a whole module.
        let module = self.health.check(unsafe { self.raw.create_shader_module(&info, None) })?;
        let mut width = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(subgroup as u32);
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS)
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(c"main");
        if self.adapter.chooses_subgroup() {
            stage = stage.push_next(&mut width);
        }
        let info = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout)];
        // A module that the validation layer rejects might crash the driver.
        let outcome = self.health.status().and_then(|()| {
            // A cache would keep the code of every pipeline, long after that is destroyed.
            let cache = vk::PipelineCache::null();
            // SAFETY: the module needs only enabled features.
            let made = unsafe { self.raw.create_compute_pipelines(cache, &info, None) };
            self.health.check(made.map(|pipelines| pipelines[0]).map_err(|(_, code)| code))
        });
        // SAFETY: a pipeline does not need its module.
        unsafe { self.raw.destroy_shader_module(module, None) };
        outcome
    }
}

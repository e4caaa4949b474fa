//! The loader, the process's one instance, and the validation layer's complaints.

use super::CLAIM;
use crate::{Error, lock};
use ash::ext::{debug_utils, validation_features};
use ash::vk;
use libloading::Library;
use std::ffi::{CStr, OsString, c_void};
use std::sync::{Mutex, OnceLock};

const LOADER: &str = "libvulkan.so.1";
const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

pub const INSTALL_A_DRIVER: &str = "Install your GPU's Vulkan driver, or for a software one Mesa \
                                    25 or later (mesa-vulkan-drivers, or conda-forge's mesa-lavapipe)";

/// It lasts as long as the process: drivers do not take well to being unloaded.
pub struct Instance {
    pub raw: ash::Instance,
    pub entry: ash::Entry,
    _loader: Library,
}

impl Instance {
    pub fn get() -> Result<&'static Instance, Error> {
        static INSTANCE: OnceLock<Result<Instance, String>> = OnceLock::new();
        CLAIM.stake()?;
        INSTANCE.get_or_init(Instance::new).as_ref().map_err(|why| Error::Device(why.clone()))
    }

    fn new() -> Result<Instance, String> {
        if cfg!(target_os = "macos") {
            return Err(
                "MoltenVK is not supported, since its subgroups have no fixed size. Use 'metal'"
                    .into(),
            );
        }
        let (loader, entry) = load()?;
        let validates =
            std::env::var_os("FUSILE_VULKAN_VALIDATE").is_some_and(|value| value == "1");
        let application =
            vk::ApplicationInfo::default().engine_name(c"Fusile").api_version(vk::API_VERSION_1_3);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);

        let layers = [VALIDATION_LAYER.as_ptr()];
        let extensions = [debug_utils::NAME.as_ptr(), validation_features::NAME.as_ptr()];
        let mut checks = vk::ValidationFeaturesEXT::default()
            .enabled_validation_features(&[
                vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION,
            ])
            // With its cache, the layer would not pass every module through spirv-val.
            .disabled_validation_features(&[
                vk::ValidationFeatureDisableEXT::SHADER_VALIDATION_CACHE,
            ]);
        if validates {
            info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions);
            info = info.push_next(&mut checks);
        }
        // SAFETY: everything that `info` points to is alive.
        let raw = unsafe { entry.create_instance(&info, None) }.map_err(|error| match error {
            vk::Result::ERROR_LAYER_NOT_PRESENT => "FUSILE_VULKAN_VALIDATE is set, but the Khronos \
                validation layer is missing. Install vulkan-validation-layers, or set VK_LAYER_PATH."
                .into(),
            _ => format!("Vulkan has no usable driver ({error:?}). {INSTALL_A_DRIVER}."),
        })?;
        if validates {
            listen(&entry, &raw).map_err(|error| format!("Vulkan cannot validate: {error}"))?;
        }
        Ok(Instance { raw, entry, _loader: loader })
    }
}

fn load() -> Result<(Library, ash::Entry), String> {
    let chosen = std::env::var_os("FUSILE_VULKAN").filter(|path| !path.is_empty());
    let name = chosen.unwrap_or_else(|| OsString::from(LOADER));
    let missing = |error: libloading::Error| {
        let cause = std::error::Error::source(&error).map_or(error.to_string(), |x| x.to_string());
        format!(
            "cannot load Vulkan from {} ({cause}). Install its loader (libvulkan1, or conda-forge's \
             libvulkan-loader), or set FUSILE_VULKAN to the loader's path.",
            name.display()
        )
    };
    // SAFETY: a Vulkan loader may be loaded at any time, and exports this function with this type.
    // The library is returned with the entry, which therefore stays valid.
    unsafe {
        let loader = Library::new(&name).map_err(missing)?;
        let get_instance_proc_addr = *loader.get(b"vkGetInstanceProcAddr\0").map_err(missing)?;
        Ok((loader, ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr })))
    }
}

static COMPLAINTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// What the validation layer has said since the last call, as an error.
pub fn complaints() -> Result<(), Error> {
    match &std::mem::take(&mut *lock(&COMPLAINTS))[..] {
        [] => Ok(()),
        said => Err(Error::Compiler(format!("Vulkan's validation says: {}", said.join("\n")))),
    }
}

fn listen(entry: &ash::Entry, instance: &ash::Instance) -> Result<(), vk::Result> {
    use vk::{
        DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind,
    };

    unsafe extern "system" fn note(
        _: Severity,
        _: Kind,
        message: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
        _: *mut c_void,
    ) -> vk::Bool32 {
        // SAFETY: the layer passes a valid message, which lasts for this call.
        let text = unsafe { (*message).message_as_c_str() }.unwrap_or_default();
        lock(&COMPLAINTS).push(text.to_string_lossy().into());
        vk::FALSE
    }

    let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::WARNING | Severity::ERROR)
        .message_type(Kind::GENERAL | Kind::VALIDATION | Kind::PERFORMANCE)
        .pfn_user_callback(Some(note));
    // SAFETY: the instance has the extension, and the callback is a static function.
    unsafe { debug_utils::Instance::new(entry, instance).create_debug_utils_messenger(&info, None) }
        .map(drop)
}

//! Every signature and constant that Fusile takes a vendor's libraries to have, against the vendor's headers.

use fusile_runtime::gpu::vendor::{CUDA, Declaration, ROCM, Width};
use std::io::Write;
use std::process::{Command, Stdio};

/// `fits(&function, widths)` compares the result and each parameter. A pointee of zero is never followed.
const PRELUDE: &str = r"
#include <initializer_list>
#include <type_traits>
struct Width { size_t own, pointee; };
template <class T> constexpr auto size_of(T*, int) -> decltype(sizeof(T)) { return sizeof(T); }
constexpr size_t size_of(const void*, long) { return 1; }
template <class T> constexpr bool has(Width width) {
    if constexpr (std::is_pointer_v<T>)
        return width.own == sizeof(T) && (!width.pointee || width.pointee == size_of(T(), 0));
    else
        return width.own == sizeof(T) && !width.pointee && (std::is_integral_v<T> || std::is_enum_v<T>);
}
template <class R, class... A> constexpr bool fits(R (*)(A...), std::initializer_list<Width> widths) {
    auto next = widths.begin();
    return widths.size() == 1 + sizeof...(A) && has<R>(*next++) && (has<A>(*next++) && ...);
}
";

fn assertion(declaration: &Declaration) -> String {
    match declaration {
        Declaration::Constant(name, value) => format!("static_assert({name} == {value});\n"),
        Declaration::Function(name, widths) => {
            let mut widths: Vec<Width> = widths.clone();
            // cuFFT's handle is an `int`, which Fusile keeps in the low end of a word.
            if name.starts_with("cufft") {
                widths[1] = if widths[1].1.is_some() { (8, Some(4)) } else { (4, None) };
            }
            let widths =
                widths.iter().map(|(own, pointee)| format!("{{{own}, {}}},", pointee.unwrap_or(0)));
            format!("static_assert(fits(&{name}, {{{}}}));\n", widths.collect::<String>())
        }
    }
}

/// What a C++ compiler says against `declarations`, with the headers in the folder that `variable` names.
fn objections(variable: &str, preamble: &str, declarations: &[Declaration]) -> String {
    let folder = std::env::var_os(variable).expect("this test needs scripts/test");
    let source =
        [preamble.into(), PRELUDE.into()].into_iter().chain(declarations.iter().map(assertion));
    let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or("c++".into()));
    compiler.args(["-std=c++17", "-fsyntax-only", "-w", "-xc++", "-", "-I"]).arg(folder);
    let mut child = compiler.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(source.collect::<String>().as_bytes()).unwrap();
    String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr).into()
}

const NVIDIA: &str = "#include <cuda.h>
#include <cublasLt.h>
#include <cufft.h>
#include <cusolverDn.h>
static_assert(sizeof(cublasLtMatmulHeuristicResult_t) <= 128 && offsetof(cublasLtMatmulHeuristicResult_t, algo) == 0);
static_assert(CU_JIT_ERROR_LOG_BUFFER == 5 && CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES == 6);
";

#[test]
fn nvidias_headers_agree() {
    assert_eq!(objections("FUSILE_CUDA_HEADERS", NVIDIA, &CUDA.declarations()), "");
}

#[test]
fn nvidias_headers_show_up_a_mistake() {
    let int = (4, None);
    let mistakes = [
        Declaration::Constant("CUBLAS_OP_T", 2),
        Declaration::Function("cuInit", vec![int, (8, None)]),
        Declaration::Function("cuInit", vec![int, int, int]),
        Declaration::Function("cuDeviceGetCount", vec![int, (8, Some(8))]),
    ];
    let said = objections("FUSILE_CUDA_HEADERS", NVIDIA, &mistakes);
    assert_eq!(said.matches("error:").count(), mistakes.len(), "{said}");
}

#[test]
#[ignore = "the headers come from Debian's unstable suite"]
fn amds_headers_agree() {
    let preamble = "#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#include <hipblaslt/hipblaslt.h>
#include <hipfft/hipfft.h>
#include <hipsolver/hipsolver.h>
static_assert(sizeof(hipblasLtMatmulHeuristicResult_t) <= 128 && offsetof(hipblasLtMatmulHeuristicResult_t, algo) == 0);
static_assert(sizeof(hipDeviceProp_tR0600) == 1472 && offsetof(hipDeviceProp_tR0600, gcnArchName) == 1160);
";
    assert_eq!(objections("FUSILE_ROCM_HEADERS", preamble, &ROCM.declarations()), "");
}

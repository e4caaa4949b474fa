//! `.npy` and `.npz` files: as people have them, as they get damaged, and as they are replaced.

#[path = "../../../tests/rust/damaged_files.rs"]
mod damaged_files;

use fusile::{Array, Complex, Compression, DType, ErrorKind, Npz, Result, array, s};
use std::fs;

fn npy(version: u8, dict: &str, data: &[u8]) -> Vec<u8> {
    let length = (dict.len() as u32).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, dict.as_bytes(), data].concat()
}

fn dict(descr: &str, shape: &str) -> String {
    format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n")
}

fn load(bytes: &[u8]) -> Result<Array> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("given.npy");
    fs::write(&path, bytes).unwrap();
    Array::load(path)
}

#[test]
fn every_dtype_and_view_survives_saving() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a");
    for dtype in DType::ALL {
        let a = (Array::arange(0, 12, 1) * Complex::new(1.0, -2.0)).astype(dtype).reshape([3, 4]);
        let views = [a.adjoint().slice(s![..;-2]), a.slice(s![1, 2]), a.slice(s![..0]), a.imag()];
        for view in views.into_iter().chain([a.broadcast_to([2, 3, 4]), a]) {
            view.save(&path).unwrap();
            let loaded = Array::load(&path).unwrap();
            assert_eq!((loaded.dtype(), loaded), (view.dtype(), view));
        }
    }
}

#[test]
#[cfg(target_endian = "little")]
fn saves_the_bytes_that_numpy_does() {
    let file = tempfile::NamedTempFile::new().unwrap();
    array![1i16, 2].save(&file).unwrap();
    let header = format!("{:117}\n", dict("'<i2'", "(2,)").trim_end());
    assert_eq!(fs::read(&file).unwrap(), npy(1, &header, &[1, 0, 2, 0]));
}

#[test]
fn reads_files_as_people_have_them() {
    let big_complex = [1f32.to_be_bytes(), 2f32.to_be_bytes()].concat();
    let fortran = r#"{"shape":(2L,2L),u'fortran_order':True,'descr':'u1'}"#;
    for (bytes, want) in [
        (npy(2, &dict("'<u2'", "(2,)"), &[1, 0, 0, 1]), array![1u16, 256]),
        (npy(3, &dict("'>u2'", "(2,)"), &[1, 0, 0, 1]), array![256u16, 1]),
        (npy(1, &dict("'>c8'", "()"), &big_complex), Array::scalar(Complex::new(1f32, 2.0))),
        (npy(1, &dict("'<f8'", "(0, 3)"), &[]), Array::zeros([0, 3], DType::Float64)),
        (npy(1, fortran, &[1, 2, 3, 4]), array![[1u8, 3], [2, 4]]),
    ] {
        let loaded = load(&bytes).unwrap();
        assert_eq!((loaded.dtype(), loaded), (want.dtype(), want));
    }
    let truths = load(&npy(1, &dict("'|b1'", "(3,)"), &[0, 2, 255])).unwrap();
    assert_eq!(truths.to_vec::<bool>(), [false, true, true]);
}

#[test]
fn reads_each_spelling_of_a_dtype() {
    for (dtype, spellings) in [
        (DType::Bool, "? |? b1 bool bool_"),
        (DType::Int8, "b |b i1 int8 byte"),
        (DType::Int16, "h <h =i2 int16 short"),
        (DType::Int32, "i <i int32 intc"),
        (DType::Int64, "l <q n p int64 int int_ intp long longlong"),
        (DType::UInt8, "B |B uint8 ubyte"),
        (DType::UInt16, "H uint16 ushort"),
        (DType::UInt32, "I uint32 uintc"),
        (DType::UInt64, "L Q N P uint64 uint uintp ulong ulonglong"),
        (DType::Float16, "e float16 half"),
        (DType::Float32, "f <f float32 single"),
        (DType::Float64, "d <d =d |f8 float64 float double"),
        (DType::Complex64, "F complex64 csingle"),
        (DType::Complex128, "D <D complex128 complex cdouble"),
    ] {
        for spelling in spellings.split(' ') {
            for descr in [format!("'{spelling}'"), format!("('{spelling}', ())")] {
                let loaded = load(&npy(1, &dict(&descr, "(1,)"), &vec![0; dtype.size()]));
                assert_eq!(loaded.map(|array| array.dtype()), Ok(dtype), "{descr}");
            }
        }
    }
    assert_eq!(load(&npy(1, &dict("'>d'", "(1,)"), &1.5f64.to_be_bytes())).unwrap(), array![1.5]);
}

#[test]
fn a_bad_file_is_named_with_the_cause() {
    let with = |descr, shape| npy(1, &dict(descr, shape), &[0; 8]);
    for (bytes, cause) in [
        (vec![], "it is empty"),
        (b"1,2,3\n4,5,6\n".to_vec(), "not a .npy file"),
        (b"PK\x03\x04 and so on".to_vec(), "zip archive"),
        (npy(4, "{}", &[]), "version is 4.0"),
        (npy(1, "{'descr': '<f8'}", &[]), "has no 'fortran_order'"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff".to_vec(), "4294967295 bytes long"),
        (with("'|O'", "(1,)"), "dtype is object"),
        (with("[('x', '<f4')]", "(1,)"), "dtype is structured"),
        (with("'<U2'", "(1,)"), "dtype is string"),
        (with("'<M8[ns]'", "(1,)"), "dtype is date or time"),
        (with("'<f16'", "(1,)"), "\"<f16\""),
        (with("'|V2'", "(1,)"), "\"|V2\""),
        (with("'<f8'", "(-1,)"), "expected the length of an axis"),
        (with("'<f8'", "(1000000000000,)"), "takes 8000000000000 bytes, but only 8 follow"),
        (with("'<f8'", "(0, 4294967296, 4294967296)"), "too large for any array"),
        (npy(1, &dict("'<f8'", &format!("({})", "1,".repeat(33))), &[0; 8]), "33 axes"),
    ] {
        let error = load(&bytes).unwrap_err();
        let message = error.to_string();
        assert!(message.contains("given.npy") && message.contains(cause), "{message}");
        assert_eq!(error.kind(), ErrorKind::Format);
    }
    let whole = with("'<f8'", "(1,)");
    for length in 1..whole.len() {
        assert!(load(&whole[..length]).unwrap_err().to_string().contains("truncated"), "{length}");
    }
    assert_eq!(Array::load("no/such/file.npy").unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn damage_to_an_archive_never_gives_other_values() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("d.npz");
    let x = array![[1.5, 2.5], [3.5, 4.5]];
    for compression in [Compression::Stored, Compression::Deflated] {
        Npz::save(&path, &[("größe", &x)], compression).unwrap();
        let load = || Npz::open(&path)?.load("größe");
        assert_eq!(load().unwrap(), x);
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            fs::write(&path, &whole[..at]).unwrap();
            assert!(load().unwrap_err().to_string().contains("d.npz"));
            let mut damaged = whole.clone();
            damaged[at] ^= 0x41;
            fs::write(&path, damaged).unwrap();
            assert!(load().ok().is_none_or(|loaded| loaded == x), "byte {at}");
        }
    }
}

/// A mutant is refused by name, or is an array that the file has room for.
fn fuzz_arrays(cases: u64) {
    let data: Vec<u8> = (0..96).collect();
    let samples = [
        npy(1, &dict("'<f8'", "(2, 3)"), &data),
        npy(2, &dict("'>c8'", "(0, 3)"), &[]),
        npy(3, &dict("'|b1'", "()"), &data),
        npy(1, r#"{"shape":(2L,2L,3),u'fortran_order':True,'descr':'<V2'}"#, &data),
    ];
    let words = "( ) , ' { } [ : 0 9 - L é True shape descr <f2 >i4 |u1 c16 4294967296 \
                 9223372036854775807 18446744073709551616 1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,";
    damaged_files::fuzz(cases, &samples, &Vec::from_iter(words.split(' ')), |path| {
        match Array::load(path) {
            Ok(array) => {
                let bytes = (array.len() * array.dtype().size()) as u64;
                assert!(bytes < fs::metadata(path).unwrap().len());
                assert!(!array.to_string().contains("cannot be read"));
            }
            Err(error) => {
                assert!(matches!(error.kind(), ErrorKind::Format | ErrorKind::Shape), "{error}");
                assert!(error.to_string().contains(path.to_str().unwrap()));
                return false;
            }
        }
        true
    });
}

/// Whatever member of a mutant can be read has the values of one that was saved.
fn fuzz_archives(cases: u64) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let members = [("x", array![[1i16, 2], [3, 4]]), ("größe", array![5i16])];
    let samples = [Compression::Stored, Compression::Deflated].map(|compression| {
        Npz::save(&file, &members, compression).unwrap();
        fs::read(&file).unwrap()
    });
    let words = ["PK\x01\x02", "PK\x03\x04", "PK\x05\x06", "PK\x06\x06", "PK\x06\x07", "/"];
    damaged_files::fuzz(cases, &samples, &words, |path| {
        let Ok(mut archive) = Npz::open(path) else { return false };
        let names: Vec<String> = archive.names().map(String::from).collect();
        names.iter().all(|name| match archive.load(name) {
            Ok(array) => {
                assert!(members.iter().any(|member| member.1 == array), "{array}");
                true
            }
            Err(error) => {
                assert_ne!(error.kind(), ErrorKind::Memory, "{error}");
                false
            }
        })
    });
}

#[test]
fn mutated_files_are_read_or_refused() {
    fuzz_arrays(20_000);
    fuzz_archives(5_000);
}

#[test]
#[ignore = "takes a minute"]
fn many_mutated_files_are_read_or_refused() {
    fuzz_arrays(1_000_000);
    fuzz_archives(500_000);
}

#[test]
fn a_failed_save_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old");
    fs::write(&path, "precious").unwrap();
    let (small, huge) = (array![1], Array::zeros(1i64 << 56, DType::UInt8));
    let save = |arrays: [(&str, &Array); 2]| Npz::save(&path, &arrays, Compression::Stored);
    assert_eq!(save([("a", &small), ("a", &small)]).unwrap_err().kind(), ErrorKind::Value);
    assert_eq!(save([("a", &small), ("b", &huge)]).unwrap_err().kind(), ErrorKind::Memory);
    assert_eq!(huge.save(&path).unwrap_err().kind(), ErrorKind::Memory);
    assert_eq!(small.save(&folder).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(fs::read(&path).unwrap(), b"precious");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
#[cfg(unix)]
fn saving_respects_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [link, target] = ["link", "target"].map(|name| folder.path().join(name));
    symlink("target", &link).unwrap();
    array![1].save(&link).unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    array![2].save(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);

    fs::set_permissions(&target, fs::Permissions::from_mode(0o440)).unwrap();
    assert!(array![3].save(&link).unwrap_err().to_string().contains("read-only"));
    assert_eq!(Array::load(&target).unwrap(), array![2]);
}

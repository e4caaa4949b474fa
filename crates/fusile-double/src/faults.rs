//! Faults of a bad driver, which a test plants by naming one in `FUSILE_DOUBLE_FAULT`.

/// Whether the fault of this `name` has been planted.
pub fn has(name: &str) -> bool {
    std::env::var("FUSILE_DOUBLE_FAULT").is_ok_and(|planted| planted == name)
}

/// A retargeted `module`, as a faulty compiler would have it.
pub fn miscompiled(module: String) -> String {
    let mistakes = [
        ("exchanges", "i64 %value, i32 %lane)\n%low", "i64 %value, i32 0)\n%low"),
        ("barriers", "%x = call i64 @meet(i32 0, i64 %value, i32 0)\n", ""),
        ("division", " fdiv ", " frem "),
    ];
    let planted = mistakes.into_iter().filter(|mistake| has(mistake.0));
    planted.fold(module, |module, (_, right, wrong)| module.replace(right, wrong))
}

#[no_mangle]
pub extern "C" fn out_of_bounds(n: i32) -> i32 {
    let cells = vec![1, 2, 3];
    cells[n as usize]
}

#[no_mangle]
pub extern "C" fn unwraps_none(n: i32) -> i32 {
    (if n > 100 { Some(n) } else { None }).unwrap()
}

#[no_mangle]
pub extern "C" fn expects_a_number(n: i32) -> i32 {
    format!("x{}", n).parse::<i32>().expect("a number")
}

#[no_mangle]
pub extern "C" fn panics(n: i32) -> i32 {
    if n == 7 {
        panic!("seven is not allowed");
    }
    n
}

#[no_mangle]
pub extern "C" fn panics_in_a_closure(n: i32) -> i32 {
    (0..n).map(|i| 100 / (i - 3)).sum()
}

#[no_mangle]
pub unsafe extern "C" fn reads_nothing(n: i32, p: *const i32) -> i32 {
    std::ptr::read_volatile(p.add(2)) + n
}

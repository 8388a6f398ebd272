//! What every call shares: statuses, messages, pointers and the guard against unwinding.

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How a call ended.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum WaveschedStatus {
    /// It worked.
    Ok,
    /// An argument is null, out of range, or names nothing.
    BadArgument,
    /// The region or the MIR text is malformed.
    BadInput,
    /// A bug in wavesched. Free the region that the call was given, if any.
    Bug,
}

/// A string that the library made.
pub struct WaveschedText(CString);

impl WaveschedText {
    pub(crate) fn new(text: String) -> Self {
        let escaped = |_| CString::new(text.replace('\0', "\\0")).unwrap_or_default();
        Self(CString::new(text.as_str()).unwrap_or_else(escaped))
    }

    pub(crate) fn as_ptr(&self) -> *const c_char {
        self.0.as_ptr()
    }
}

/// Its UTF-8 bytes, which end with a zero and last until it is freed. Null gives an empty string.
#[unsafe(no_mangle)]
pub extern "C" fn wavesched_text_data(text: Option<&WaveschedText>) -> *const c_char {
    text.map_or(c"".as_ptr(), WaveschedText::as_ptr)
}

/// Frees a string.
#[unsafe(no_mangle)]
pub extern "C" fn wavesched_text_free(text: Option<Box<WaveschedText>>) {
    drop(text);
}

pub(crate) struct Failure(pub WaveschedStatus, pub String);

impl Failure {
    pub(crate) fn argument(cause: impl ToString) -> Self {
        Self(WaveschedStatus::BadArgument, cause.to_string())
    }
}

/// Runs `work`, and turns its failure or its panic into a status and a message.
pub(crate) unsafe fn guard(
    error: *mut *mut WaveschedText,
    work: impl FnOnce() -> Result<(), Failure>,
) -> WaveschedStatus {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(Failure(WaveschedStatus::Bug, format!("a bug in wavesched: {cause}")))
    });
    let Err(Failure(status, message)) = result else { return WaveschedStatus::Ok };
    if !error.is_null() {
        unsafe { error.write(Box::into_raw(Box::new(WaveschedText::new(message)))) };
    }
    status
}

/// Like [`guard`], for a call whose result is a new handle.
pub(crate) unsafe fn create<T>(
    result: *mut *mut T,
    error: *mut *mut WaveschedText,
    work: impl FnOnce() -> Result<T, Failure>,
) -> WaveschedStatus {
    unsafe {
        guard(error, || {
            given((!result.is_null()).then_some(()), "result")?;
            result.write(std::ptr::null_mut());
            result.write(Box::into_raw(Box::new(work()?)));
            Ok(())
        })
    }
}

pub(crate) fn given<T>(pointer: Option<T>, name: &str) -> Result<T, Failure> {
    pointer.ok_or_else(|| Failure::argument(format!("`{name}` is null")))
}

pub(crate) unsafe fn string<'a>(text: *const c_char, name: &str) -> Result<&'a str, Failure> {
    let text = given((!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }), name)?;
    text.to_str().map_err(|_| Failure::argument(format!("`{name}` is not UTF-8")))
}

pub(crate) unsafe fn array<'a, T>(
    items: *const T,
    count: usize,
    name: &str,
) -> Result<&'a [T], Failure> {
    if count == 0 {
        return Ok(&[]);
    }
    given((!items.is_null()).then(|| unsafe { std::slice::from_raw_parts(items, count) }), name)
}

/// The meaning of an enumerator, which arrives as an integer because C lets it have any value.
pub(crate) fn choice<T: Copy>(all: &[T], number: u32, name: &str) -> Result<T, Failure> {
    let unknown = || Failure::argument(format!("{number} is not a {name}"));
    all.get(number as usize).copied().ok_or_else(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        let (mut result, mut error) = (std::ptr::dangling_mut::<u8>(), std::ptr::null_mut());
        let status = unsafe {
            create(&mut result, &mut error, || panic!("lost\0{}", std::hint::black_box(1)))
        };
        assert_eq!((status, result), (WaveschedStatus::Bug, std::ptr::null_mut()));
        assert_eq!(unsafe { Box::from_raw(error) }.0, c"a bug in wavesched: lost\\01");
    }
}

//! The Windows calls that the standard library does not wrap.

#![allow(unsafe_code)]

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::{self, Component, Path, PathBuf, Prefix};
use std::process::Child;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{
    ERROR_ALREADY_EXISTS, HANDLE, INVALID_HANDLE_VALUE, SetLastError,
};
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::Console::*;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::*;
use windows_sys::core::BOOL;

fn check(success: BOOL) -> io::Result<()> {
    if success == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// `handle` must be what a call that makes a handle has just returned.
unsafe fn take_ownership(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: the handle is open, and nothing else owns it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// `path` in the `\\?\` form, which may be longer than 260 characters, with a terminating zero.
fn extended_path(path: &Path) -> io::Result<Vec<u16>> {
    let full = path::absolute(path)?;
    let prefix = match full.components().next() {
        Some(Component::Prefix(prefix)) => Some(prefix.kind()),
        _ => None,
    };
    let (start, replaced) = match prefix {
        Some(Prefix::Disk(_)) => (r"\\?\", 0),
        Some(Prefix::UNC(..)) => (r"\\?\UNC", 1),
        _ => ("", 0),
    };
    let rest = full.as_os_str().encode_wide().skip(replaced);
    Ok(start.encode_utf16().chain(rest).chain([0]).collect())
}

pub(super) fn file_type(file: &File) -> io::Result<FILE_TYPE> {
    // SAFETY: the handle is open, and the other call takes no pointers.
    let found = unsafe {
        SetLastError(0);
        GetFileType(file.as_raw_handle())
    };
    // The call also answers "unknown" when it fails, as it may on a network.
    let error = io::Error::last_os_error();
    if found == FILE_TYPE_UNKNOWN && error.raw_os_error() != Some(0) {
        Err(error)
    } else {
        Ok(found)
    }
}

pub(super) fn information(file: &File) -> io::Result<BY_HANDLE_FILE_INFORMATION> {
    let mut found = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and `found` has the type that the call fills in.
    check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut found) }).map(|()| found)
}

/// # Safety
/// `T` must be the type that Windows fills in for `class`.
unsafe fn query<T: Default>(file: &File, class: FILE_INFO_BY_HANDLE_CLASS) -> io::Result<T> {
    let mut found = T::default();
    let len = size_of::<T>() as u32;
    // SAFETY: the handle is open, and the call writes at most `len` bytes of the right type.
    check(unsafe {
        GetFileInformationByHandleEx(file.as_raw_handle(), class, (&raw mut found).cast(), len)
    })?;
    Ok(found)
}

/// When anything about the file last changed, in ticks of 100 ns since 1601. FAT does not record
/// this time.
pub(super) fn change_time(file: &File) -> Option<i64> {
    // SAFETY: the type is that of the class.
    let found: FILE_BASIC_INFO = unsafe { query(file, FileBasicInfo) }.ok()?;
    Some(found.ChangeTime).filter(|ticks| *ticks != 0)
}

/// The file's 128-bit ID. FAT and some network drives have only the 64-bit ID.
pub(super) fn long_id(file: &File) -> Option<u128> {
    // SAFETY: the type is that of the class.
    let found: FILE_ID_INFO = unsafe { query(file, FileIdInfo) }.ok()?;
    Some(u128::from_le_bytes(found.FileId.Identifier))
}

pub(super) fn reparse_tag(file: &File) -> io::Result<u32> {
    // SAFETY: the type is that of the class.
    let found: FILE_ATTRIBUTE_TAG_INFO = unsafe { query(file, FileAttributeTagInfo) }?;
    Ok(found.ReparseTag)
}

pub(crate) fn path_of(file: &File) -> io::Result<PathBuf> {
    const MAX_PATH_LEN: u32 = 32 << 10;
    let mut name = vec![0; MAX_PATH_LEN as usize];
    // SAFETY: the handle is open, and the call writes at most `MAX_PATH_LEN` units.
    let len = unsafe {
        GetFinalPathNameByHandleW(file.as_raw_handle(), name.as_mut_ptr(), MAX_PATH_LEN, 0)
    };
    check((len > 0 && len < MAX_PATH_LEN).into())?;
    Ok(OsString::from_wide(&name[..len as usize]).into())
}

/// Another handle to the same file, through which its attributes can be changed.
pub(super) fn reopen_for_attributes(file: &File) -> io::Result<File> {
    let access = FILE_READ_ATTRIBUTES | FILE_WRITE_ATTRIBUTES;
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the handle is open, and the call makes a new one.
    unsafe { take_ownership(ReOpenFile(file.as_raw_handle(), access, sharing, 0)) }.map(File::from)
}

/// Renames a file, and never replaces anything.
pub(super) fn rename_to_new(from: &Path, to: &Path) -> io::Result<()> {
    let from = extended_path(from)?;
    let to = extended_path(to)?;
    // SAFETY: both names end in a zero, and outlive the call.
    check(unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), 0) })
}

pub(super) fn free_space(directory: &Path) -> io::Result<u64> {
    let name = extended_path(&directory.join(""))?;
    let mut free = 0;
    // SAFETY: the name ends in a zero, and the other two results are optional.
    check(unsafe { GetDiskFreeSpaceExW(name.as_ptr(), &mut free, null_mut(), null_mut()) })?;
    Ok(free)
}

/// Makes an object that exists until its last handle is closed. Fails if the name is taken.
pub(super) fn claim_name(name: &str) -> io::Result<OwnedHandle> {
    let name: Vec<u16> = name.encode_utf16().chain([0]).collect();
    // SAFETY: the name ends in a zero, and the call makes a new handle.
    let event = unsafe { take_ownership(CreateEventW(null(), 0, 0, name.as_ptr())) }?;
    match io::Error::last_os_error() {
        error if error.raw_os_error() == Some(ERROR_ALREADY_EXISTS as i32) => Err(error),
        _ => Ok(event),
    }
}

pub(super) fn open_process(process: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the call takes no pointers, and makes a new handle.
    unsafe { take_ownership(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, process)) }
}

/// Creates a job object that contains `child` and every process that `child` starts afterwards.
pub(super) fn job_for(child: &Child) -> io::Result<OwnedHandle> {
    // SAFETY: both arguments are optional, and the call makes a new handle.
    let job = unsafe { take_ownership(CreateJobObjectW(null(), null())) }?;
    // SAFETY: both handles are open.
    check(unsafe { AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) })?;
    Ok(job)
}

pub(super) fn kill_job(job: &OwnedHandle) {
    // SAFETY: the handle is open.
    unsafe { TerminateJobObject(job.as_raw_handle(), 1) };
}

/// Has Ctrl-C, Ctrl-Break and the closing of the window call `handler`, on a thread of its own.
pub(super) fn catch_console_events(handler: extern "system" fn(u32) -> BOOL) {
    // SAFETY: the handler is a function, which lasts as long as the program.
    unsafe { SetConsoleCtrlHandler(Some(handler), 1) };
}

/// `None` unless `file` is a console.
pub(super) fn console_mode(file: &File) -> Option<CONSOLE_MODE> {
    let mut mode = 0;
    // SAFETY: the handle is open, and `mode` outlives the call.
    check(unsafe { GetConsoleMode(file.as_raw_handle(), &mut mode) }).ok().map(|()| mode)
}

pub(super) fn set_console_mode(console: &File, mode: CONSOLE_MODE) -> io::Result<()> {
    // SAFETY: the handle is open.
    check(unsafe { SetConsoleMode(console.as_raw_handle(), mode) })
}

pub(super) fn discard_input(console: &File) {
    // SAFETY: the handle is open.
    unsafe { FlushConsoleInputBuffer(console.as_raw_handle()) };
}

pub(super) fn read_console(console: &File, units: &mut [u16]) -> io::Result<usize> {
    let start = units.as_mut_ptr().cast();
    let capacity = units.len() as u32;
    let mut len = 0;
    // SAFETY: the handle is open, and the call writes at most `capacity` units.
    check(unsafe { ReadConsoleW(console.as_raw_handle(), start, capacity, &mut len, null()) })?;
    Ok(len as usize)
}

pub(super) fn write_console(console: &File, units: &[u16]) -> io::Result<usize> {
    let start = units.as_ptr();
    let count = units.len() as u32;
    let mut len = 0;
    // SAFETY: the handle is open, and the call reads at most `count` units.
    check(unsafe { WriteConsoleW(console.as_raw_handle(), start, count, &mut len, null()) })?;
    Ok(len as usize)
}

/// A console's mode can be read or set only through a handle that is open for both reading and
/// writing.
pub(super) fn open_console(name: &str) -> io::Result<File> {
    File::options().read(true).write(true).open(name)
}

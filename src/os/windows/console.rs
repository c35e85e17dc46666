//! Reading and writing the console in UTF-16. The byte interface would use a code page that the
//! user has not chosen.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;
use std::{mem, thread};

use encoding_rs::{Decoder, UTF_8};
use windows_sys::Win32::System::Console::{
    CONSOLE_MODE, ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT, ENABLE_PROCESSED_INPUT,
    ENABLE_VIRTUAL_TERMINAL_INPUT,
};
use zeroize::Zeroizing;

use super::raw::{self, open_console};
use super::undo_list::SavedTerminal;
use crate::mutex::lock;
use crate::os::options::Echo;
use crate::os::typed_text::TypedText;
use crate::os::undo::with_undo_list;

pub(crate) const END_OF_INPUT_KEY: &str = "Ctrl-Z and Enter";
const CTRL_Z: u8 = 0x1a;
/// The longest line, in UTF-16 units. A console silently drops typed text that does not fit the
/// reader's buffer.
const MAX_LINE_LEN: usize = 8192;

pub(crate) fn read(mut file: &File, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
    /// The unread rest of the last line, and whether Ctrl-Z followed that line.
    static TYPED: LazyLock<Mutex<(Zeroizing<Vec<u8>>, bool)>> = LazyLock::new(Mutex::default);
    if raw::console_mode(file).is_none() {
        return file.read_vectored(buffers);
    }
    let (line, has_ended) = &mut *lock(&TYPED);
    if line.is_empty() && !mem::take(has_ended) {
        *line = read_line(file)?;
        if let Some(end) = line.iter().position(|byte| *byte == CTRL_Z) {
            line.truncate(end);
            *has_ended = end > 0;
        }
    }
    let len = (&line[..]).read_vectored(buffers)?;
    line.drain(..len);
    Ok(len)
}

/// Reads typed text until the input ends, or until a line contains `end_line`.
pub(crate) fn read_typed(
    console: &File,
    end_line: Option<&[u8]>,
) -> io::Result<Option<Zeroizing<Vec<u8>>>> {
    let mut text = TypedText::default();
    let mut piece = Zeroizing::new(vec![0; 3 * MAX_LINE_LEN]);
    while let len @ 1.. = read(console, &mut [IoSliceMut::new(&mut piece)])? {
        text.extend(&piece[..len]);
        if end_line.is_some_and(|line| text.has_new_marker(line, len)) {
            raw::discard_input(console);
            break;
        }
    }
    Ok(Some(text.0))
}

/// Windows has no background jobs.
pub(crate) fn may_draw_progress() -> bool {
    true
}

pub(crate) fn write(mut file: &File, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    /// The decoder keeps the start of a character that one write has cut short.
    static DECODER: LazyLock<Mutex<Decoder>> =
        LazyLock::new(|| Mutex::new(UTF_8.new_decoder_without_bom_handling()));
    if raw::console_mode(file).is_none() {
        return file.write_vectored(parts);
    }
    let Some(part) = parts.iter().find(|part| !part.is_empty()) else { return Ok(0) };
    let mut units = Zeroizing::new([0; 4096]);
    let (_, taken, len, _) = lock(&DECODER).decode_to_utf16(part, &mut *units, false);
    write_units(file, &units[..len]).map(|()| taken)
}

fn write_units(console: &File, mut units: &[u16]) -> io::Result<()> {
    while !units.is_empty() {
        match raw::write_console(console, units)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            len => units = &units[len..],
        }
    }
    Ok(())
}

/// One line as UTF-8, with its line end.
fn read_line(console: &File) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut units = Zeroizing::new(vec![0; MAX_LINE_LEN + 2]);
    let mut len = 0;
    while !units[..len].ends_with(&[b'\n'.into()]) && !units[..len].contains(&CTRL_Z.into()) {
        match raw::read_console(console, &mut units[len..])? {
            // Ctrl-C makes a read return nothing, which must not be taken for the end of the input.
            // The Ctrl-C handler is about to end the program.
            0 => thread::sleep(Duration::from_millis(100)),
            more if len + more > MAX_LINE_LEN => {
                return Err(io::Error::other("the line is too long for a console"));
            }
            more => len += more,
        }
    }
    // Growing the string would leave an unwiped copy behind, so the full capacity is allocated
    // first.
    let mut line = Zeroizing::new(String::with_capacity(3 * len));
    for character in char::decode_utf16(units[..len].iter().copied()) {
        line.push(character.map_err(|_| io::Error::other("it is not valid Unicode"))?);
    }
    Ok(Zeroizing::new(mem::take(&mut *line).into_bytes()))
}

/// The console that we are attached to, whatever the standard streams are.
pub(crate) struct Terminal {
    input: Arc<File>,
    output: File,
}

impl Terminal {
    pub(crate) fn take() -> io::Result<Self> {
        let input = Arc::new(open_console("CONIN$")?);
        let output = open_console("CONOUT$")?;
        Ok(Self { input, output })
    }

    pub(crate) fn show(&self, text: &str) -> io::Result<()> {
        write_units(&self.output, &text.encode_utf16().collect::<Vec<_>>())
    }

    pub(crate) fn ask(&self, prompt: &str, typing: Echo) -> io::Result<Zeroizing<Vec<u8>>> {
        let mode = raw::console_mode(&self.input).ok_or_else(io::Error::last_os_error)?;
        with_undo_list(|list| {
            list.terminal.get_or_insert(SavedTerminal { input: Arc::clone(&self.input), mode });
        });
        self.show(prompt)?;
        match typing {
            Echo::Hidden => self.read_hidden(),
            Echo::Shown => self.read_shown(mode),
        }
    }

    fn read_hidden(&self) -> io::Result<Zeroizing<Vec<u8>>> {
        let mut line_end = Vec::new();
        let config = rpassword::ConfigBuilder::new().output_writer(&mut line_end).build();
        let mut typed = Zeroizing::new(rpassword::read_password_with_config(config)?);
        // rpassword returns half a passphrase if Ctrl-C ends its read. Only Enter writes a line
        // end.
        if line_end.is_empty() {
            // The handler of Ctrl-C is about to end the program, with its own exit code.
            thread::sleep(Duration::from_secs(5));
            return Err(io::Error::other("the input ended"));
        }
        // The rest of a paste would be taken for the next answer, or run by the shell.
        raw::discard_input(&self.input);
        self.show("\n")?;
        // rpassword puts this character in the place of what it cannot decode.
        if typed.contains(char::REPLACEMENT_CHARACTER) {
            return Err(io::Error::other("it is not valid Unicode"));
        }
        Ok(Zeroizing::new(mem::take(&mut *typed).into_bytes()))
    }

    fn read_shown(&self, mode: CONSOLE_MODE) -> io::Result<Zeroizing<Vec<u8>>> {
        let wanted = ENABLE_LINE_INPUT | ENABLE_PROCESSED_INPUT | ENABLE_ECHO_INPUT;
        let mode = mode & !ENABLE_VIRTUAL_TERMINAL_INPUT | wanted;
        with_undo_list(|_| raw::set_console_mode(&self.input, mode))?;
        let mut line = read_line(&self.input)?;
        if line.contains(&CTRL_Z) {
            return Err(io::Error::other("the input ended"));
        }
        while line.pop_if(|last| matches!(last, b'\r' | b'\n')).is_some() {}
        Ok(line)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        with_undo_list(|list| list.terminal.take().map(|saved| saved.restore()));
    }
}

//! A view on stderr that is drawn over and over, and leaves nothing behind.

use std::io::{self, IsTerminal};
use std::sync::Mutex;

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle, TermLike, WeakProgressBar};

const DRAWS_A_SECOND: u8 = 20;

static SHOWN: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

pub(super) fn is_possible() -> bool {
    io::stderr().is_terminal() && !ProgressDrawTarget::stderr().is_hidden()
}

pub(super) fn bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::with_draw_target(Some(0), screen());
    let bar = bar.with_style(style.progress_chars("━╸━")).with_finish(ProgressFinish::AndClear);
    if let Ok(mut shown) = SHOWN.lock() {
        *shown = Some(bar.downgrade());
    }
    bar
}

/// For an exit that drops nothing.
pub(super) fn clear() {
    if let Some(bar) = SHOWN.lock().ok().and_then(|shown| shown.as_ref()?.upgrade()) {
        bar.finish_and_clear();
        bar.set_draw_target(ProgressDrawTarget::hidden());
    }
}

pub(super) fn screen() -> ProgressDrawTarget {
    ProgressDrawTarget::term_like_with_hz(Box::new(Screen(Term::buffered_stderr())), DRAWS_A_SECOND)
}

/// Stderr, with the cursor left at the start of the view's last line. At its end, the `^C` that the terminal
/// echoes would wrap onto a new line, and the next drawing would miss the view's first.
#[derive(Debug)]
struct Screen(Term);

impl TermLike for Screen {
    fn flush(&self) -> io::Result<()> {
        self.0.write_str("\r")?;
        self.0.flush()
    }

    fn width(&self) -> u16 {
        self.0.size().1
    }

    fn height(&self) -> u16 {
        self.0.size().0
    }

    fn move_cursor_up(&self, lines: usize) -> io::Result<()> {
        self.0.move_cursor_up(lines)
    }

    fn move_cursor_down(&self, lines: usize) -> io::Result<()> {
        self.0.move_cursor_down(lines)
    }

    fn move_cursor_right(&self, columns: usize) -> io::Result<()> {
        self.0.move_cursor_right(columns)
    }

    fn move_cursor_left(&self, columns: usize) -> io::Result<()> {
        self.0.move_cursor_left(columns)
    }

    fn write_line(&self, line: &str) -> io::Result<()> {
        self.0.write_line(line)
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        self.0.write_str(text)
    }

    fn clear_line(&self) -> io::Result<()> {
        self.0.clear_line()
    }
}

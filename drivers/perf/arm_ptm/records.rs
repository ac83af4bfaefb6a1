// SPDX-License-Identifier: GPL-2.0

//! From captures to AUX records.
//!
//! Each capture begins with a fresh start of the PTM, so captures can follow one another in a
//! record. They should: perf searches its whole file's index once for each record. A gap ends the
//! record, because perf resets its decoder there.

use crate::{
    etb::{Capture, Etb},
    formatter::FRAME_WORDS,
    losses::Loss,
};
use core::mem;
use rust_pmu::api::{
    trace::{Flag, Output},
    Event, Pmu,
};

/// Four frame synchronisations reset a decoder, also one that does not heed records.
const RESET_FRAME: [u32; FRAME_WORDS] = [0x7fff_ffff_u32.to_le(); FRAME_WORDS];

/// A frame of no source. perf can drop the end of a record's last frame, so that one is spare.
const PADDING_FRAME: [u32; FRAME_WORDS] = [1_u32.to_le(), 0, 0, 0];

/// A record ends once it is this fraction of the room that is left, so that perf wakes in time.
const SHARE_OF_ROOM: usize = 8;

#[derive(Default)]
pub(crate) struct Records {
    /// The words that are in the AUX buffer, but in no record yet.
    pending: usize,
    /// Whether a loss has been flagged, and no trace has come since.
    in_gap: bool,
}

impl Records {
    /// Moves a capture, which has suffered `loss`, to the AUX buffer. Returns what is lost in all.
    pub(crate) fn append<P: Pmu>(
        &mut self,
        event: Event<'_, P>,
        etb: &Etb<'_>,
        capture: Capture,
        loss: Option<Loss>,
    ) -> Option<Loss> {
        if capture.has_wrapped() {
            self.end_record(event);
        }
        let pending = mem::take(&mut self.pending);
        let append = |output: &mut Output<'_>| {
            output.skip(pending);
            let needed = capture.words() + 2 * FRAME_WORDS;
            let fits = needed <= output.room().min(output.reach());
            let loss = match fits {
                true => loss,
                false if needed > output.reach() => Some(Loss::AuxPosition),
                false => Some(Loss::AuxFull),
            };
            if fits && capture.words() != 0 {
                if capture.has_wrapped() {
                    output.write(&RESET_FRAME);
                }
                etb.copy_out(capture, output);
                self.in_gap = false;
            }
            self.end_or_postpone(output, loss.is_some());
            loss
        };
        // With no buffer, there is nobody left to miss the trace.
        event.aux_output(append).flatten()
    }

    fn end_or_postpone(&mut self, output: &mut Output<'_>, gap: bool) {
        // One record tells of all that is lost until trace comes again. It is never flagged as
        // truncated: the event would be disabled, and perf enables it again only if it finds new
        // trace then.
        if gap && !mem::replace(&mut self.in_gap, true) {
            output.flag(Flag::Partial);
        }
        // A snapshot keeps only the records that it holds whole, so there they are short.
        if !gap && !output.overwrites() && SHARE_OF_ROOM * output.written() < output.room() {
            self.pending = output.postpone();
        } else if output.written() != 0 {
            output.write(&PADDING_FRAME);
        }
    }

    /// Hands all that has been appended to user space.
    pub(crate) fn end_record<P: Pmu>(&mut self, event: Event<'_, P>) {
        if let pending @ 1.. = mem::take(&mut self.pending) {
            event.aux_output(|output| {
                output.skip(pending);
                output.write(&PADDING_FRAME);
            });
        }
    }
}

#include "symbolize/cli/line_reader.h"

#include "common/text.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
  MAX_HELD_BACK = 32 * 1024 // room for an element with the longest path, escaped
};

static void read_more(struct line_reader *reader) {
  reader->end -= reader->start;
  memmove(reader->buffer, reader->buffer + reader->start, reader->end);
  reader->start = 0;
  if (reader->output && (fflush(reader->output) != 0 || ferror(reader->output))) {
    reader->output_error = errno;
    reader->end = 0;
    reader->at_end = true;
    return;
  }
  ssize_t count =
      read(reader->descriptor, reader->buffer + reader->end, LINE_CAPACITY - reader->end);
  if (count > 0) {
    reader->end += (size_t)count;
  } else if (count < 0 && errno == EAGAIN) { // whoever shares the descriptor made it non-blocking
    poll(&(struct pollfd){.fd = reader->descriptor, .events = POLLIN}, 1, -1);
  } else if (count == 0 || errno != EINTR) {
    reader->error = count ? errno : 0;
    reader->at_end = true;
  }
}

// A CR that is the last byte so far may yet turn out to be half of a CRLF.
static bool find_ending(struct text unread, bool at_end, struct text *ending) {
  const char *first = unread.start;
  while (first < unread.end && *first != '\n' && *first != '\r')
    first++;
  *ending = (struct text){first, first + (first < unread.end)};
  if (first == unread.end || (*first == '\r' && ending->end == unread.end))
    return at_end;
  ending->end += *first == '\r' && first[1] == '\n';
  return true;
}

static const char *find_place_to_cut(struct text unread) {
  struct text tail = {unread.end - MAX_HELD_BACK, unread.end};
  const char *opening = text_find_last(tail, "{{{");
  if (opening)
    return opening;
  while (tail.end > tail.start &&
         (is_word_character(tail.end[-1]) || tail.end[-1] == '{' || tail.end[-1] == '\r'))
    tail.end--;
  return tail.end;
}

bool line_reader_next(struct line_reader *reader, struct line *line) {
  struct text unread;
  bool whole;
  for (;; read_more(reader)) {
    unread = (struct text){reader->buffer + reader->start, reader->buffer + reader->end};
    whole = find_ending(unread, reader->at_end, &line->ending);
    if (whole || text_length(unread) == LINE_CAPACITY)
      break;
  }
  if (!whole)
    line->ending.start = line->ending.end = find_place_to_cut(unread);
  line->body = (struct text){unread.start, line->ending.start};
  if (!reader->in_pieces)
    scan_literal(&line->body, "\xef\xbb\xbf");
  line->bom = (struct text){unread.start, line->body.start};
  line->is_piece = !whole || reader->in_pieces;
  reader->in_pieces = !whole;
  reader->start = (size_t)(line->ending.end - reader->buffer);
  return text_length(unread) > 0;
}

bool line_reader_starts_with(struct line_reader *reader, const char *start) {
  for (size_t at = 0; *start; at++) {
    while (at == reader->end - reader->start && at < LINE_CAPACITY && !reader->at_end)
      read_more(reader);
    if (at == reader->end - reader->start)
      return false;
    char next = reader->buffer[reader->start + at];
    if (next == *start)
      start++;
    else if (!next || !strchr(" \t\r\n", next))
      return false;
  }
  return true;
}

char *line_reader_rest(struct line_reader *reader, size_t *size) {
  char *text = NULL;
  FILE *memory = open_memstream(&text, size);
  for (; memory; read_more(reader)) {
    fwrite(reader->buffer + reader->start, 1, reader->end - reader->start, memory);
    reader->start = reader->end;
    if (reader->at_end || ferror(memory))
      break;
  }
  return text_close_stream(memory, &text);
}

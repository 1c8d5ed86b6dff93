/* What an instruction does, from its text in AT&T syntax. Only those in the table are understood.
 * Any other, and any with a prefix, is taken to read every register and the flags. */
#include <stdlib.h>

#include "common/program.h"
#include "runtime/cc/as/machine.h"
#include "runtime/cc/as/words.h"
#include "runtime/cc/x86_64/registers.h"

#define MOST_OPERANDS 5
#define PREFIXES "rep repz repe repnz repne lock notrack bnd data16 addr32 rex64 cs ds"
#define PROFILING_HOOKS "mcount _mcount __fentry__ __return__"
/* A jump over the next six bytes, and "v2". Clang before 17 opens a function so for UBSan. */
#define UBSAN_SIGNATURE 0x327606eb
#define OPERAND_SIZE_PREFIX 0x66

const char machine_thunks[] = "__x86_indirect_thunk* __x86_return_thunk* __llvm_retpoline_* "
                              "__llvm_lvi_thunk_*";

enum trait {
  LOADS = 1 << 0,    /* it overwrites its last operand, unread */
  COMPARES = 1 << 1, /* it does not write its last operand */
  SETS_FLAGS = 1 << 2,
  READS_FLAGS = 1 << 3,
  USES_RAX_RDX = 1 << 4,
  UNKNOWN = 1 << 5,
};

/* A size suffix is allowed. */
static const struct {
  const char *mnemonics;
  int traits;
} known[] = {
    {"mov lea pop movabs movzb* movzw* movsbw movsbl movsbq movswl movswq movslq", LOADS},
    {"cmp test", COMPARES | SETS_FLAGS},
    {"add sub and or xor neg", SETS_FLAGS},
    {"push nop endbr64 prefetch* vzeroupper bt lfence", COMPARES},
    {"ucomis* comis* vucomis* vcomis* ptest vptest", COMPARES | SETS_FLAGS},
    {"sal sar shl shr rol ror inc dec not bswap leave", 0},
    {"set* cmov* adc sbb", READS_FLAGS},
    {"cltq cqto cltd cwtl imul mul idiv div", USES_RAX_RDX},
};

/* With a vector operand these read only what they name. So do their forms with a leading 'v'. */
#define PLAIN_VECTOR_OPERATIONS                                                                    \
  "movap* movup* movdq* movd movq movss movsd movlp* movhp* movlhps movhlps movddup cvt* "         \
  "addp* adds* subp* subs* mulp* muls* divp* divs* sqrt* minp* mins* maxp* maxs* "                 \
  "andp* andnp* orp* xorp* pand* por pxor padd* psub* pcmpeq* pcmpgt* psll* psrl* psra* "          \
  "punpck* unpck* pshuf* shufp*"

struct operand {
  const char *text;
  struct named_register direct; /* bytes is 0 unless the operand is a register */
  bool is_memory, is_symbolic;
  int base, index;
  long displacement;
  register_set names;
};

struct parsed {
  const char *mnemonic;
  size_t length;
  struct operand operands[MOST_OPERANDS];
  int count;
  bool has_vector, has_prefix;
};

bool machine_is_comment(const char *text) {
  return *text == '#';
}

/* Returns where the operand ends. */
static const char *parse_operand(const char *text, struct operand *operand) {
  *operand = (struct operand){.text = text, .direct.number = -1, .base = -1, .index = -1};
  const char *at = text + (*text == '*');
  char *past_number;
  operand->displacement = strtol(at, &past_number, 0);
  operand->is_symbolic = *past_number != '(';
  operand->is_memory = *at != '$' && (*at != '%' || at[1 + word_length(at + 1)] == ':');
  int *place = NULL;
  for (; *at && *at != '#' && (place || *at != ','); at++) {
    if (*at == '"') {
      at += word_length(at) - (strchr(at + 1, '"') != NULL);
    } else if (*at == '(' || *at == ',' || *at == ')') {
      place = *at == '(' ? &operand->base : *at == ',' ? &operand->index : NULL;
    } else if (*at == '%') {
      struct named_register named = register_named(at + 1, word_length(at + 1));
      operand->names |= named.number < 0 ? 0 : REGISTER(named.number);
      if (place)
        *place = named.number < 0 ? GENERAL_COUNT : named.number;
      else if (!operand->is_memory && !operand->direct.bytes)
        operand->direct = named;
    }
  }
  return at;
}

static struct parsed parse(const char *text) {
  struct parsed parsed = {.mnemonic = text, .length = word_length(text)};
  while (*parsed.mnemonic == '{' || is_among(parsed.mnemonic, parsed.length, PREFIXES)) {
    parsed.has_prefix = true;
    parsed.mnemonic += strcspn(parsed.mnemonic, " \t;");
    parsed.mnemonic += strspn(parsed.mnemonic, " \t;");
    parsed.length = word_length(parsed.mnemonic);
  }
  const char *at = past_blanks(parsed.mnemonic + parsed.length);
  while (*at && *at != '#' && parsed.count < MOST_OPERANDS) {
    struct operand *operand = &parsed.operands[parsed.count++];
    at = parse_operand(at, operand);
    at = past_blanks(at + (*at == ','));
    parsed.has_vector |= operand->direct.bytes >= 16;
  }
  return parsed;
}

static bool is(const struct parsed *parsed, const char *mnemonics) {
  return is_among(parsed->mnemonic, parsed->length, mnemonics) ||
         (strchr("bwlq", parsed->mnemonic[parsed->length - 1]) &&
          is_among(parsed->mnemonic, parsed->length - 1, mnemonics));
}

static int traits_of(const struct parsed *parsed) {
  for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
    if (is(parsed, known[i].mnemonics))
      return known[i].traits;
  size_t extended = parsed->mnemonic[0] == 'v';
  bool is_plain =
      parsed->has_vector &&
      is_among(parsed->mnemonic + extended, parsed->length - extended, PLAIN_VECTOR_OPERATIONS);
  return is_plain ? 0 : UNKNOWN;
}

static long bytes_written(const struct parsed *parsed) {
  if (parsed->has_vector) {
    bool scalar = is(parsed, "movss vmovss movd vmovd");
    return scalar ? 4 : is(parsed, "movsd vmovsd movq vmovq movl* vmovl* movh* vmovh*") ? 8 : 16;
  }
  const char *sizes = "bwlq", *size = strchr(sizes, parsed->mnemonic[parsed->length - 1]);
  return size && !is(parsed, "set* f*") ? 1L << (size - sizes) : 1;
}

static void note_frame_use(struct effects *effects, const struct parsed *parsed, int traits,
                           const struct frame_rules *rules) {
  register_set frame = REGISTER(RSP) | (rules->base == RSP ? 0 : REGISTER(RBP));
  const struct operand *last = &parsed->operands[parsed->count - 1];
  bool moves_stack = last->direct.number == RSP || is(parsed, "pop") ||
                     (is(parsed, "push") && rules->base == BASE_UNKNOWN);
  ARRAY_FOR_EACH (operand, parsed->operands + 0, parsed->count) {
    bool written = operand == last && !(traits & COMPARES);
    effects->below_stack |= operand->base == RSP && operand->displacement < 0;
    if (!(operand->names & frame)) {
      effects->stores_through |= written && operand->is_memory ? operand->names : 0;
    } else if (!operand->is_memory) {
      effects->copies_stack_top = operand->direct.number == RSP && last->direct.number == RBP;
      effects->exposes_frame |= !moves_stack && !written && !effects->copies_stack_top;
    } else if (is(parsed, "lea") || operand->index >= 0 || operand->is_symbolic) {
      effects->exposes_frame |= !moves_stack;
    } else {
      long past_slot = rules->offset - operand->displacement;
      effects->exposes_frame |= written && operand->base == rules->base && past_slot > 0 &&
                                past_slot - 8 < bytes_written(parsed);
    }
  }
}

static void note_registers(struct effects *effects, const struct parsed *parsed, int traits) {
  const struct operand *first = parsed->operands, *last = first + parsed->count - 1;
  bool zeroes =
      parsed->count == 2 && is(parsed, "xor") && first->names == last->names && !first->is_memory;
  ARRAY_FOR_EACH (operand, parsed->operands + 0, parsed->count) {
    bool whole = operand->direct.number >= 0 && operand->direct.bytes >= 4;
    effects->names |= operand->names;
    if (operand == last && !operand->is_memory && !(traits & COMPARES))
      effects->writes |= operand->names;
    if (whole && (zeroes || (operand == last && traits & LOADS)))
      effects->overwrites |= operand->names;
    else
      effects->reads |= operand->names;
  }
  register_set unnamed = traits & USES_RAX_RDX ? REGISTER(RAX) | REGISTER(RDX) : 0;
  unnamed |= is(parsed, "leave") ? REGISTER(RBP) : 0;
  effects->reads |= unnamed | (traits & READS_FLAGS ? CONDITION_FLAGS : 0);
  effects->names |= unnamed;
  effects->writes |= unnamed;
  effects->overwrites |= traits & SETS_FLAGS ? CONDITION_FLAGS : 0;
}

static void note_stack_move(struct effects *effects, const struct parsed *parsed, int traits) {
  const struct operand *first = parsed->operands;
  bool to_stack = parsed->count && first[parsed->count - 1].direct.number == RSP;
  char *end = NULL;
  long constant = to_stack && *first->text == '$' ? strtol(first->text + 1, &end, 0) : 0;
  if (is_among(parsed->mnemonic, parsed->length, "push pushq pushf pushfq"))
    effects->stack_growth = sizeof(uint64_t);
  else if (!to_stack && is_among(parsed->mnemonic, parsed->length, "pop popq popf popfq"))
    effects->stack_growth = -(long)sizeof(uint64_t);
  else if (end && *end == ',' && is(parsed, "add sub"))
    effects->stack_growth = is(parsed, "sub") ? constant : -constant;
  else
    effects->sets_stack =
        (to_stack && !(traits & COMPARES)) || is(parsed, "leave push2* pop2* pushp popp");
}

static void note_transfer(struct effects *effects, const struct parsed *parsed) {
  const char *text = parsed->operands[0].text;
  bool through_got = *text == '*' && strstr(text, "@GOTPCREL");
  if (*text != '*' || through_got)
    effects->target = must_have(strndup(text + through_got, word_length(text + through_got)));
  const char *target = effects->target ?: "";
  /* Such a thunk goes to the address in a register. */
  if (is_one_of(target, machine_thunks) && !starts_with(target, "__x86_return_thunk"))
    effects->target = NULL;
  if (is(parsed, "call")) {
    effects->flow = FLOW_CALL;
    effects->is_hidden_call =
        is_one_of(target, PROFILING_HOOKS) || strstr(text, "@TLSCALL") || strstr(text, "@tlscall");
    effects->is_filler = strcmp(target, "__fentry__") == 0;
    effects->overwrites |= effects->is_hidden_call ? 0 : CONDITION_FLAGS;
    effects->writes |= ALL_REGISTERS;
  } else if (is(parsed, "jmp")) {
    effects->flow = effects->target ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    if (strcmp(target, "__x86_return_thunk") == 0)
      effects->flow = FLOW_RETURN;
  } else {
    effects->flow = is(parsed, "jrcxz jecxz") ? FLOW_FOREIGN : FLOW_BRANCH;
    effects->reads |= CONDITION_FLAGS;
  }
}

static bool starts_tls_sequence(const char *text) {
  const char *at = strchr(text, '@');
  return at && (strncasecmp(at, "@tlsgd", 6) == 0 || strncasecmp(at, "@tlsld", 6) == 0);
}

/* Compilers spell out the prefixes that pad a call of __tls_get_addr. */
static struct effects decode_data(const char *directive) {
  char *end;
  long value = strtol(past_word(directive), &end, 0);
  bool is_alone = !*(end = (char *)past_blanks(end)) || machine_is_comment(end);
  if (is_alone && is_word(directive, ".long") && value == UBSAN_SIGNATURE)
    return (struct effects){.is_filler = true, .skips_next_line = true};
  bool pads = is_alone && ((is_word(directive, ".byte") && value == OPERAND_SIZE_PREFIX) ||
                           (is_word(directive, ".value") && value == OPERAND_SIZE_PREFIX * 0x101));
  return (struct effects){.is_prefix = pads, .is_data = !pads};
}

struct effects machine_decode(const char *instruction, const struct frame_rules *rules) {
  if (*instruction == '.')
    return decode_data(instruction);
  struct parsed parsed = parse(instruction);
  struct effects effects = {.is_prefix = !parsed.length};
  if (effects.is_prefix)
    return effects;
  bool transfers = parsed.count && (parsed.mnemonic[0] == 'j' || is(&parsed, "call"));
  int traits = transfers || is(&parsed, "ret ud2") ? COMPARES : traits_of(&parsed);
  note_registers(&effects, &parsed, traits);
  note_stack_move(&effects, &parsed, traits);
  if (parsed.count)
    note_frame_use(&effects, &parsed, traits, rules);
  if (traits & UNKNOWN || parsed.has_prefix)
    effects_doubt(&effects);
  if (effects.stack_growth < 0 && is(&parsed, "pop"))
    effects.pops = effects.overwrites;
  if (is(&parsed, "stos* maskmov* vmaskmovdqu xchg vscatter* vpscatter*") ||
      (!parsed.count && is(&parsed, "movs*")))
    effects.stores_through = ALL_REGISTERS;
  effects.is_landing = is(&parsed, "endbr64");
  effects.is_filler = effects.is_landing || is(&parsed, "nop") ||
                      (is(&parsed, "xchgw") && strstr(instruction, "%ax, %ax"));
  effects.is_barrier = is(&parsed, "int3 lfence");
  effects.starts_sequence = starts_tls_sequence(instruction);
  if (transfers)
    note_transfer(&effects, &parsed);
  else if (is(&parsed, "ret"))
    effects.flow = FLOW_RETURN;
  else if (is(&parsed, "ud2 ud1"))
    effects.flow = FLOW_TRAP;
  else if (is(&parsed, "iret uiret lret ljmp lcall sysret xbegin loop* enter"))
    effects.flow = FLOW_FOREIGN;
  return effects;
}

struct effects machine_guess(const char *text) {
  bool uses_frame = strstr(text, "%rsp") || strstr(text, "%rbp");
  struct effects effects = {.stores_through = ALL_REGISTERS,
                            .exposes_frame = uses_frame || starts_with(text, "call") ||
                                             strstr(text, " call") || strstr(text, ";call"),
                            .below_stack = uses_frame};
  effects_doubt(&effects);
  return effects;
}

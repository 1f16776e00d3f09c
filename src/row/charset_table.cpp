#include <algorithm>

#include "row/charset.h"

namespace lockstep::row {
namespace {

using Form = Charset::Form;
using Override = Charset::Override;

// Where SELECT and glibc's iconv differ. The tests compare every character with real servers.
constexpr Override armscii8[] = {{0xA1, 0xA1, 0x2741},
                                 {0xA2, 0xA2, 0xA7},
                                 {0xAD, 0xAD, 0x55F},
                                 {0xFE, 0xFE, 0x2019},
                                 {0xFF, 0xFF, 0x27}};
constexpr Override big5[] = {
    {0xA145, 0xA145, 0x2022}, {0xA14E, 0xA14E, 0xFF64}, {0xA15A, 0xA15A, 0xFFFD},
    {0xA1C2, 0xA1C2, 0x203E}, {0xA1C3, 0xA1C3, 0xFFFD}, {0xA1C5, 0xA1C5, 0xFFFD},
    {0xA1E3, 0xA1E3, 0x223C}, {0xA1F2, 0xA1F2, 0x2641}, {0xA1F3, 0xA1F3, 0x2609},
    {0xA1FE, 0xA1FE, 0xFFFD}, {0xA240, 0xA240, 0xFFFD}, {0xA241, 0xA241, 0xFF0F},
    {0xA242, 0xA242, 0xFF3C}, {0xA244, 0xA244, 0xA5},   {0xA246, 0xA247, 0xA2},
    {0xA2CC, 0xA2CC, 0xFFFD}, {0xA2CE, 0xA2CE, 0xFFFD}, {0xA3E1, 0xA3E1, '?'},
    {0xC6A1, 0xC6A1, 0x30FE}, {0xC6A2, 0xC6A3, 0x309D}, {0xC6A4, 0xC6A4, 0x3005},
    {0xC6A5, 0xC6F7, 0x3041}, {0xC6F8, 0xC6FE, 0x30A1}, {0xC740, 0xC77E, 0x30A8},
    {0xC7A1, 0xC7B0, 0x30E7}, {0xC7B1, 0xC7B2, 0x414},  {0xC7B3, 0xC7B3, 0x401},
    {0xC7B4, 0xC7BA, 0x416},  {0xC7BB, 0xC7CD, 0x423},  {0xC7CE, 0xC7CE, 0x451},
    {0xC7CF, 0xC7E8, 0x436},  {0xC7E9, 0xC7F2, 0x2460}, {0xC7F3, 0xC7FC, 0x2474},
    {0xC7FD, 0xC8FE, '?'},    {0xF9DD, 0xF9FE, '?'}};
constexpr Override cp1256[] = {{0x8A, 0x8A, '?'}, {0x8F, 0x8F, '?'}, {0x98, 0x98, '?'},
                               {0x9A, 0x9A, '?'}, {0x9F, 0x9F, '?'}, {0xAA, 0xAA, '?'},
                               {0xC0, 0xC0, '?'}, {0xFF, 0xFF, '?'}};
constexpr Override cp866[] = {{0xFC, 0xFC, 0x207F}, {0xFD, 0xFD, 0xB2}};
constexpr Override dec8[] = {{0xA0, 0xA0, 0xA0}};
constexpr Override gb18030[] = {{0xA6D9, 0xA6DF, 0xE78D},         {0xA6EC, 0xA6ED, 0xE794},
                                {0xA6F3, 0xA6F3, 0xE796},         {0xFE51, 0xFE53, 0xE816},
                                {0xFE59, 0xFE59, 0xE81E},         {0xFE61, 0xFE61, 0xE826},
                                {0xFE66, 0xFE67, 0xE82B},         {0xFE6C, 0xFE6D, 0xE831},
                                {0xFE76, 0xFE76, 0xE83B},         {0xFE7E, 0xFE7E, 0xE843},
                                {0xFE90, 0xFE91, 0xE854},         {0xFEA0, 0xFEA0, 0xE864},
                                {0x82359037, 0x82359039, 0x9FB4}, {0x82359130, 0x82359134, 0x9FB7},
                                {0x84318236, 0x84318239, 0xFE10}, {0x84318330, 0x84318335, 0xFE14}};
constexpr Override geostd8[] = {{0x83, 0x83, '?'},    {0x88, 0x88, '?'},    {0x8A, 0x8A, '?'},
                                {0x8C, 0x8C, '?'},    {0x8E, 0x8E, '?'},    {0x98, 0x9A, '?'},
                                {0x9C, 0x9C, '?'},    {0x9E, 0x9F, '?'},    {0xC0, 0xC6, 0x10D0},
                                {0xC7, 0xC7, 0x10F1}, {0xC8, 0xCD, 0x10D7}, {0xCE, 0xCE, 0x10F2},
                                {0xCF, 0xD4, 0x10DD}, {0xD5, 0xD5, 0x10F3}, {0xD6, 0xE1, 0x10E3},
                                {0xE2, 0xE2, 0x10F4}, {0xE3, 0xE4, 0x10EF}, {0xE5, 0xE5, 0x10F5},
                                {0xE6, 0xFC, '?'},    {0xFD, 0xFD, 0x2116}, {0xFE, 0xFF, '?'}};
constexpr Override greek[] = {
    {0xA1, 0xA1, 0x2BD}, {0xA2, 0xA2, 0x2BC}, {0xA4, 0xA5, '?'}, {0xAA, 0xAA, '?'}};
constexpr Override hebrew[] = {{0xAF, 0xAF, 0x203E}};
constexpr Override keybcs2[] = {
    {0x80, 0x80, 0x10C}, {0x83, 0x83, 0x10F}, {0x85, 0x85, 0x10E}, {0x86, 0x86, 0x164},
    {0x87, 0x87, 0x10D}, {0x88, 0x88, 0x11B}, {0x89, 0x89, 0x11A}, {0x8A, 0x8A, 0x139},
    {0x8B, 0x8B, 0xCD},  {0x8C, 0x8C, 0x13E}, {0x8D, 0x8D, 0x13A}, {0x8F, 0x8F, 0xC1},
    {0x91, 0x91, 0x17E}, {0x92, 0x92, 0x17D}, {0x95, 0x95, 0xD3},  {0x96, 0x96, 0x16F},
    {0x97, 0x97, 0xDA},  {0x98, 0x98, 0xFD},  {0x9B, 0x9B, 0x160}, {0x9C, 0x9C, 0x13D},
    {0x9D, 0x9D, 0xDD},  {0x9E, 0x9E, 0x158}, {0x9F, 0x9F, 0x165}, {0xA4, 0xA4, 0x148},
    {0xA5, 0xA5, 0x147}, {0xA6, 0xA6, 0x16E}, {0xA7, 0xA7, 0xD4},  {0xA8, 0xA8, 0x161},
    {0xA9, 0xA9, 0x159}, {0xAA, 0xAA, 0x155}, {0xAB, 0xAB, 0x154}};
constexpr Override koi8u[] = {{0x95, 0x95, 0x2022}};
constexpr Override latin1[] = {
    {0x81, 0x81, 0x81}, {0x8D, 0x8D, 0x8D}, {0x8F, 0x90, 0x8F}, {0x9D, 0x9D, 0x9D}};
constexpr Override macroman[] = {{0xC6, 0xC6, 0x2206}, {0xF0, 0xF0, 0xF8FF}};
constexpr Override sjis[] = {{0x815F, 0x815F, 0x5C}};
constexpr Override swe7[] = {{0x24, 0x24, 0x24}, {0x7F, 0x7F, '?'}};
constexpr Override tis620[] = {
    {0x80, 0x9F, 0x80}, {0xA0, 0xA0, 0xFFFD}, {0xDB, 0xDE, 0xFFFD}, {0xFC, 0xFF, 0xFFFD}};
constexpr Override ujis[] = {{0xA1C0, 0xA1C0, 0x5C},
                             {0xF5A1, 0xFEFE, 0xE000},
                             {0x8FA2B7, 0x8FA2B7, 0x7E},
                             {0x8FF5A1, 0x8FFEFE, 0xE3AC}};

constexpr Charset known_charsets[] = {
    {"armscii8", Form::one_byte, 1, "ARMSCII-8", armscii8},
    {"ascii", Form::one_byte, 1, "ASCII"},
    {"big5", Form::two_byte, 2, "BIG5", big5},
    {"binary", Form::binary, 1},
    {"cp1250", Form::one_byte, 1, "CP1250"},
    {"cp1251", Form::one_byte, 1, "CP1251"},
    {"cp1256", Form::one_byte, 1, "CP1256", cp1256},
    {"cp1257", Form::one_byte, 1, "CP1257"},
    {"cp850", Form::one_byte, 1, "CP850"},
    {"cp852", Form::one_byte, 1, "CP852"},
    {"cp866", Form::one_byte, 1, "CP866", cp866},
    {"cp932", Form::shift_jis, 2, "CP932"},
    {"dec8", Form::one_byte, 1, "DEC-MCS", dec8},
    {"eucjpms", Form::euc_jp, 3, "EUC-JP-MS"},
    {"euckr", Form::two_byte, 2, "CP949"},
    {"gb18030", Form::gb18030, 4, "GB18030", gb18030},
    {"gb2312", Form::two_byte, 2, "EUC-CN"},
    {"gbk", Form::two_byte, 2, "GBK"},
    {"geostd8", Form::one_byte, 1, "CP1252", geostd8},
    {"greek", Form::one_byte, 1, "ISO-8859-7", greek},
    {"hebrew", Form::one_byte, 1, "ISO-8859-8", hebrew},
    {"hp8", Form::one_byte, 1, "HP-ROMAN8"},
    {"keybcs2", Form::one_byte, 1, "CP437", keybcs2},
    {"koi8r", Form::one_byte, 1, "KOI8-R"},
    {"koi8u", Form::one_byte, 1, "KOI8-U", koi8u},
    {"latin1", Form::one_byte, 1, "CP1252", latin1},
    {"latin2", Form::one_byte, 1, "ISO-8859-2"},
    {"latin5", Form::one_byte, 1, "ISO-8859-9"},
    {"latin7", Form::one_byte, 1, "ISO-8859-13"},
    {"macce", Form::one_byte, 1, "MAC-CENTRALEUROPE"},
    {"macroman", Form::one_byte, 1, "MACINTOSH", macroman},
    {"sjis", Form::shift_jis, 2, "SJIS", sjis},
    {"swe7", Form::seven_bit, 1, "SEN_850200_C", swe7},
    {"tis620", Form::one_byte, 1, "TIS-620", tis620},
    {"ucs2", Form::ucs2, 2},
    {"ujis", Form::euc_jp, 3, "EUC-JP", ujis},
    {"utf16", Form::utf16, 4},
    {"utf16le", Form::utf16le, 4},
    {"utf32", Form::utf32, 4},
    {"utf8mb3", Form::utf8, 3},
    {"utf8mb4", Form::utf8, 4},
};

struct Collations {
  uint16_t first;
  uint16_t last;
  std::string_view charset;
};

// The servers agree on every id that both have. Those from 576 on are MariaDB's.
constexpr Collations collations[] = {
    {1, 1, "big5"},        {2, 2, "latin2"},      {3, 3, "dec8"},          {4, 4, "cp850"},
    {5, 5, "latin1"},      {6, 6, "hp8"},         {7, 7, "koi8r"},         {8, 8, "latin1"},
    {9, 9, "latin2"},      {10, 10, "swe7"},      {11, 11, "ascii"},       {12, 12, "ujis"},
    {13, 13, "sjis"},      {14, 14, "cp1251"},    {15, 15, "latin1"},      {16, 16, "hebrew"},
    {18, 18, "tis620"},    {19, 19, "euckr"},     {20, 20, "latin7"},      {21, 21, "latin2"},
    {22, 22, "koi8u"},     {23, 23, "cp1251"},    {24, 24, "gb2312"},      {25, 25, "greek"},
    {26, 26, "cp1250"},    {27, 27, "latin2"},    {28, 28, "gbk"},         {29, 29, "cp1257"},
    {30, 30, "latin5"},    {31, 31, "latin1"},    {32, 32, "armscii8"},    {33, 33, "utf8mb3"},
    {34, 34, "cp1250"},    {35, 35, "ucs2"},      {36, 36, "cp866"},       {37, 37, "keybcs2"},
    {38, 38, "macce"},     {39, 39, "macroman"},  {40, 40, "cp852"},       {41, 42, "latin7"},
    {43, 43, "macce"},     {44, 44, "cp1250"},    {45, 46, "utf8mb4"},     {47, 49, "latin1"},
    {50, 52, "cp1251"},    {53, 53, "macroman"},  {54, 55, "utf16"},       {56, 56, "utf16le"},
    {57, 57, "cp1256"},    {58, 59, "cp1257"},    {60, 61, "utf32"},       {62, 62, "utf16le"},
    {63, 63, "binary"},    {64, 64, "armscii8"},  {65, 65, "ascii"},       {66, 66, "cp1250"},
    {67, 67, "cp1256"},    {68, 68, "cp866"},     {69, 69, "dec8"},        {70, 70, "greek"},
    {71, 71, "hebrew"},    {72, 72, "hp8"},       {73, 73, "keybcs2"},     {74, 74, "koi8r"},
    {75, 75, "koi8u"},     {76, 76, "utf8mb3"},   {77, 77, "latin2"},      {78, 78, "latin5"},
    {79, 79, "latin7"},    {80, 80, "cp850"},     {81, 81, "cp852"},       {82, 82, "swe7"},
    {83, 83, "utf8mb3"},   {84, 84, "big5"},      {85, 85, "euckr"},       {86, 86, "gb2312"},
    {87, 87, "gbk"},       {88, 88, "sjis"},      {89, 89, "tis620"},      {90, 90, "ucs2"},
    {91, 91, "ujis"},      {92, 93, "geostd8"},   {94, 94, "latin1"},      {95, 96, "cp932"},
    {97, 98, "eucjpms"},   {99, 99, "cp1250"},    {101, 124, "utf16"},     {128, 159, "ucs2"},
    {160, 183, "utf32"},   {192, 223, "utf8mb3"}, {224, 247, "utf8mb4"},   {248, 250, "gb18030"},
    {255, 323, "utf8mb4"}, {576, 607, "utf8mb3"}, {608, 639, "utf8mb4"},   {640, 671, "ucs2"},
    {672, 703, "utf16"},   {736, 767, "utf32"},   {2048, 2303, "utf8mb3"}, {2304, 2559, "utf8mb4"},
    {2560, 2815, "ucs2"},  {2816, 3071, "utf16"}, {3072, 3327, "utf32"}};

}  // namespace

const Charset* find_charset(std::string_view name) {
  if (name == "utf8") name = "utf8mb3";
  const auto* found = std::ranges::find(known_charsets, name, &Charset::name);
  return found == std::end(known_charsets) ? nullptr : found;
}

const Charset* charset_of_collation(uint64_t id) {
  constexpr uint64_t no_pad = 1024;  // MariaDB adds this to the id of a collation's NO PAD twin.
  if (id >= no_pad && id < 2 * no_pad) id -= no_pad;
  const auto* found = std::ranges::lower_bound(collations, id, {}, &Collations::last);
  return found == std::end(collations) || id < found->first ? nullptr
                                                            : find_charset(found->charset);
}

}  // namespace lockstep::row

// Appended to each precompiled header. C++23's <ostream> uses std::format, whose templates GCC would
// instantiate in every translation unit, even with a precompiled header. libformat.a has them instead.
extern template class std::__format::_Formatting_scanner<std::__format::_Sink_iter<char>, char>;
extern template class std::__format::_Formatting_scanner<std::__format::_Sink_iter<wchar_t>, wchar_t>;

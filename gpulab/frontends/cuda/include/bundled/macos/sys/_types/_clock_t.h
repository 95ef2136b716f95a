#pragma once
typedef long clock_t;

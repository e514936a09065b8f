/**
 * @file
 * bsp.h in the flavour of MulticoreBSP.
 */
#ifndef LPF_MCBSP_H
#define LPF_MCBSP_H

#ifndef LPF_USE_MCBSP_API
/** Gives numbers the unsigned types of MulticoreBSP. */
#define LPF_USE_MCBSP_API 1
#endif
#include "bsp.h"

#endif

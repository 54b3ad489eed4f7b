/* Azure's Blob Storage, through whose API the accounts of ADLS Gen2 are reached too. */
#ifndef NEEDLE_STORE_REMOTE_AZURE_AZURE_H
#define NEEDLE_STORE_REMOTE_AZURE_AZURE_H

#include "store/remote/client/service.h"

extern const needle__service needle__azure_service;

#endif
